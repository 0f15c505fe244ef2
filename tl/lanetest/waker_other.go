//go:build !linux

package lanetest

import (
	"time"

	"github.com/tagwire/tagwire/tl"
)

// A waker is what an end sleeps on. Here, as for a worker, only Wake rings it.
type waker struct{ rung chan struct{} }

func newWaker() (*waker, error) { return &waker{rung: make(chan struct{}, 1)}, nil }

func (*waker) watch(tl.Link) error { return nil }
func (*waker) close()              {}

func (b *waker) ring() {
	select {
	case b.rung <- struct{}{}:
	default:
	}
}

func (b *waker) wait(limit time.Duration) (rung, event bool, err error) {
	select {
	case <-b.rung:
		return true, false, nil
	case <-time.After(limit):
		return len(b.rung) > 0, false, nil
	}
}
