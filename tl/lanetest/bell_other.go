//go:build !linux

package lanetest

import (
	"time"

	"github.com/tagwire/tagwire/tl"
)

// A bell is what an end sleeps on. Here, as for a worker, only Wake rings it.
type bell struct{ rung chan struct{} }

func newBell() (*bell, error) { return &bell{rung: make(chan struct{}, 1)}, nil }

func (*bell) watch(tl.Link) error { return nil }
func (*bell) close()              {}

func (b *bell) ring() {
	select {
	case b.rung <- struct{}{}:
	default:
	}
}

func (b *bell) wait(limit time.Duration) (rung, event bool, err error) {
	select {
	case <-b.rung:
		return true, false, nil
	case <-time.After(limit):
		return len(b.rung) > 0, false, nil
	}
}
