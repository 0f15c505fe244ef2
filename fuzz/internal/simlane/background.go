package simlane

import (
	"bytes"
	"errors"
	"math"
	"slices"

	"github.com/tagwire/tagwire/tl"
)

var errStopped = errors.New("the simulated transfer was stopped")

// A transfer is a read or write that advances by steps of the network.
type transfer struct {
	tl.Transfer // what is left
	done        tl.Completion
	stopped     bool
	over        bool
	err         error
}

// A backgroundLink is an end whose transfers go on in the background.
type backgroundLink struct{ *link }

type flushingBackgroundLink struct {
	backgroundLink
	tl.Flusher
}

func (backgroundLink) MaxTransferLen() int { return math.MaxInt }

func (m backgroundLink) StartTransfer(t tl.Transfer, done tl.Completion) (pending bool, err error) {
	l := m.link
	l.network.mu.Lock()
	defer l.network.unlock()
	switch {
	case len(l.transfers) == tl.MaxTransfers || l.underWay(done) != nil || l.closed:
		l.violation("started a transfer too many, or one twice, or on a closed link")
		return false, errBadRequest
	case t.Len <= 0 || l.target(t) == nil:
		return false, errBadRequest
	case l.injectFault():
		l.note("refuse to start", tl.Header{}, t.Len)
		return false, errOneSided
	}
	l.note("start", tl.Header{W0: uint64(t.RemoteOffset)}, t.Len)
	t.Key = bytes.Clone(t.Key)
	l.transfers = append(l.transfers, &transfer{Transfer: t, done: done})
	return true, nil
}

func (l *link) underWay(done tl.Completion) *transfer {
	if i := slices.IndexFunc(l.transfers, func(t *transfer) bool { return t.done == done }); i >= 0 {
		return l.transfers[i]
	}
	return nil
}

// Evict succeeds every other time, unless the link imitates an adapter.
func (m backgroundLink) Evict(key []byte) (finish func() error, ok bool) {
	l := m.link
	l.network.mu.Lock()
	defer l.network.unlock()
	switch x := l.exposure(key); {
	case x == nil || x.revoked:
		l.violation("evicted with a key that was not in use")
	case l.network.config.Adapter || l.rand.IntN(2) == 0:
		l.note("evict", tl.Header{}, 0)
		x.evicted = true
		return l.startRevoke(x), true
	}
	return nil, false
}

// advance copies some of a transfer. One that has been stopped does so once more.
func (l *link) advance(t *transfer) {
	part := t.Transfer
	if l.rand.IntN(3) > 0 {
		part.Len = 1 + l.rand.IntN(t.Len)
	}
	t.err = l.copy(part)
	t.LocalOffset, t.RemoteOffset, t.Len = t.LocalOffset+part.Len, t.RemoteOffset+part.Len, t.Len-part.Len
	if t.err == nil && t.stopped && t.Len > 0 {
		t.err = errStopped
	}
	if t.err != nil && t.Access == tl.WriteAccess && l.network.config.Adapter {
		l.writeLate(part)
	}
	t.over = t.err != nil || t.Len == 0
	if t.over {
		l.wake()
	}
}

// A lateWrite is a part of a failed write that is still on its way.
type lateWrite struct {
	offset int
	data   []byte
}

func (l *link) writeLate(part tl.Transfer) {
	w := lateWrite{part.RemoteOffset, make([]byte, part.Len)}
	part.Local.CopyOut(w.data, part.LocalOffset)
	x := l.target(part)
	x.late = append(x.late, w)
}

// lateWriteEvents appends the arrival of each key's oldest late write. Most steps put it off.
func (l *link) lateWriteEvents(events []func()) []func() {
	for i := range l.exposures {
		if x := &l.exposures[i]; len(x.late) > 0 && !l.closed && (!x.revoked || x.revoking != nil) {
			events = append(events, func() {
				if w := x.late[0]; l.rand.IntN(4*faultOdds) == 0 {
					l.note("write late", tl.Header{W0: uint64(w.offset)}, len(w.data))
					x.buf.CopyIn(w.data, w.offset)
					x.late = x.late[1:]
				}
			})
		}
	}
	return events
}

func isOver(t *transfer) bool { return t.over }

// Poll ends one transfer, before or after the frames that have come.
func (m backgroundLink) Poll() (progressed bool, err error) {
	l := m.link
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
