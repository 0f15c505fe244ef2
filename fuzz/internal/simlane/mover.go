package simlane

import (
	"bytes"
	"errors"
	"slices"

	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

var errStopped = errors.New("the simulated transfer was stopped")

// A transfer is a read or write that advances by steps of the network.
type transfer struct {
	local     mem.Buffer
	key       []byte
	access    tl.Access
	offset, n int // what is left
	done      tl.Completion
	stopped   bool
	over      bool
	err       error
}

// passive hides the Read and Write of a link.
type passive interface {
	tl.Link
	tl.Exposer
}

// A mover is an end that is a [tl.Mover].
type mover struct {
	passive
	end *link
}

type flushingMover struct {
	mover
	tl.Flusher
}

func (m mover) StartRead(dst mem.Buffer, key []byte, offset, n int, done tl.Completion) error {
	return m.start(&transfer{local: dst, key: bytes.Clone(key), access: tl.ReadAccess, offset: offset, n: n, done: done})
}

func (m mover) StartWrite(src mem.Buffer, key []byte, offset, n int, done tl.Completion) error {
	return m.start(&transfer{local: src, key: bytes.Clone(key), access: tl.WriteAccess, offset: offset, n: n, done: done})
}

func (m mover) start(t *transfer) error {
	l := m.end
	l.network.mu.Lock()
	defer l.network.unlock()
	switch {
	case len(l.transfers) == tl.MaxTransfers || l.underWay(t.done) != nil || l.closed:
		l.breach("started a transfer too many, or one twice, or on a closed link")
		return errBadRequest
	case t.n <= 0 || l.target(t.local, t.key, t.offset, t.n, t.access) == nil:
		return errBadRequest
	case l.mishap():
		l.note("refuse to start", tl.Header{}, t.n)
		return errOneSided
	}
	l.note("start", tl.Header{W0: uint64(t.offset)}, t.n)
	l.transfers = append(l.transfers, t)
	return nil
}

func (l *link) underWay(done tl.Completion) *transfer {
	if i := slices.IndexFunc(l.transfers, func(t *transfer) bool { return t.done == done }); i >= 0 {
		return l.transfers[i]
	}
	return nil
}

func (m mover) Stop(done tl.Completion) {
	l := m.end
	l.network.mu.Lock()
	defer l.network.unlock()
	if t := l.underWay(done); t != nil {
		l.note("stop", tl.Header{}, t.n)
		t.stopped = true
	} else {
		l.breach("stopped a transfer that was not under way")
	}
}

// Evict succeeds every other time.
func (m mover) Evict(key []byte) bool {
	l := m.end
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	switch x := l.exposure(key); {
	case x == nil || x.revoked || x.access != tl.WriteAccess:
		l.breach("evicted with a key that was not in use for writing")
	case l.rand.IntN(2) == 0:
		l.note("evict", tl.Header{}, 0)
		x.revoked, x.evicted = true, true
		return true
	}
	return false
}

// advance copies some of a transfer. One that has been stopped does so once more.
func (l *link) advance(t *transfer) {
	n := t.n
	if l.rand.IntN(3) > 0 {
		n = 1 + l.rand.IntN(n)
	}
	t.err = l.copy(t.local, t.key, t.offset, n, t.access)
	if t.offset, t.n = t.offset+n, t.n-n; t.err == nil && t.stopped && t.n > 0 {
		t.err = errStopped
	}
	if t.over = t.err != nil || t.n == 0; t.over {
		l.wake()
	}
}

func isOver(t *transfer) bool { return t.over }

// Poll ends one transfer, before or after the frames that have come.
func (m mover) Poll() (progressed bool, err error) {
	l := m.end
	l.network.mu.Lock()
	var t *transfer
	if i := slices.IndexFunc(l.transfers, isOver); i >= 0 && (!l.news || l.rand.IntN(2) == 0) {
		t = l.transfers[i]
		l.transfers, l.armed = slices.Delete(l.transfers, i, i+1), false
	}
	l.network.mu.Unlock()
	if t == nil {
		return l.Poll()
	}
	t.done.Transferred(t.err)
	return true, nil
}
