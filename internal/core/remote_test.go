//go:build !race

package core

import (
	"cmp"
	"errors"

	"github.com/tagwire/tagwire/tl"
)

var errLateCopy = errors.New("the link still had the buffer of an operation that had ended")

// An adapter is the state of an end's one read or write in the background.
type adapter struct {
	copy func() error // nil unless the transfer is waiting to be done
	done tl.Completion
	err  error
}

// over reports whether there is an end for Poll to report.
func (d *adapter) over() bool { return d.done != nil && d.copy == nil }

// A backgroundEnd is an end whose reads and writes are events of their own.
// Its StopTransfer does nothing, since the adapter may copy or fail at any time as it is.
type backgroundEnd struct{ *end }

func (m backgroundEnd) StartTransfer(t tl.Transfer, done tl.Completion) (pending bool, err error) {
	m.adapter = adapter{done: done, copy: func() error {
		_, err := m.end.StartTransfer(t, nil)
		return err
	}}
	return true, nil
}

func (m backgroundEnd) Evict([]byte) (finish func() error, ok bool) {
	if m.pair.evicts {
		m.exposed, m.evicted = false, true
	}
	return nil, m.evicted
}

func (m backgroundEnd) Poll() (bool, error) {
	d := m.adapter
	if !d.over() {
		return m.end.Poll()
	}
	m.adapter = adapter{}
	d.done.Transferred(d.err)
	return true, nil
}

func deviceEvents(name string, of func(*pair) *end, owner func(*pair) *result) []event {
	finish := func(p *pair, err error) {
		if owner(p).done {
			p.misuse = cmp.Or(p.misuse, errLateCopy)
		}
		of(p).adapter.copy, of(p).adapter.err = nil, err
	}
	waiting := func(p *pair) bool { return of(p).adapter.copy != nil }
	return []event{
		{name + "'s adapter copies", inevitable, waiting, func(p *pair) { finish(p, of(p).adapter.copy()) }},
		{name + "'s adapter fails", optional, waiting, func(p *pair) { finish(p, errCut) }},
	}
}
