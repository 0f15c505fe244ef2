//go:build !linux

package lanetest

import (
	"time"

	"github.com/tagwire/tagwire/tl"
)

// A waker is what an end sleeps on. Here, as for a worker, only Wake wakes it.
type waker struct{ woken chan struct{} }

func newWaker() (*waker, error) { return &waker{woken: make(chan struct{}, 1)}, nil }

func (*waker) watch(tl.Link) error { return nil }
func (*waker) close()              {}

func (w *waker) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

func (w *waker) wait(limit time.Duration) (woken, event bool, err error) {
	select {
	case <-w.woken:
		return true, false, nil
	case <-time.After(limit):
		return len(w.woken) > 0, false, nil
	}
}
