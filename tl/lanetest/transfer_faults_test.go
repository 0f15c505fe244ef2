package lanetest_test

import (
	"bytes"
	"math"
	"slices"

	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// A copyingMapper shows a copy of the peer's buffer, and zeros for a bad key.
type copyingMapper struct{ memoryLink }

func mapsACopy(link memoryLink) tl.Link { return copyingMapper{link} }

func (l copyingMapper) Map(key []byte) (data []byte, unmap func(), err error) {
	data = make([]byte, tl.MaxCopy+4<<10)
	_, _ = l.StartTransfer(tl.Transfer{Access: tl.ReadAccess, Local: mem.Of(data), Key: key, Len: len(data)}, nil)
	return data, func() {}, nil
}

// A deferringLink is a link of the self lane that puts off each copy until Poll.
type deferringLink struct {
	memoryLink
	queue []lazyTransfer
	transferFlaws
}

type transferFlaws struct {
	limit       int  // it copies no more than this, and says nothing
	endsTwice   bool // each transfer
	keepsKey    bool
	stopSuccess bool // Stop drops the copy, and the transfer still succeeds
	fakesEvict  bool

	finishesAfterClose bool // Revoke always leaves work to finish
}

type lazyTransfer struct {
	copy func() error
	done tl.Completion
}

func onDeferring(flaws transferFlaws) tl.Driver {
	return onSelf(func(link memoryLink) tl.Link {
		return &deferringLink{memoryLink: link, transferFlaws: flaws}
	})
}

func (*deferringLink) MaxTransferLen() int { return math.MaxInt }

func (l *deferringLink) StartTransfer(t tl.Transfer, done tl.Completion) (bool, error) {
	if !l.keepsKey {
		t.Key = bytes.Clone(t.Key)
	}
	if l.limit > 0 {
		t.Len = min(t.Len, l.limit)
	}
	l.queue = append(l.queue, lazyTransfer{func() error {
		_, err := l.memoryLink.StartTransfer(t, nil)
		return err
	}, done})
	return true, nil
}

func (l *deferringLink) StopTransfer(done tl.Completion) {
	if l.stopSuccess {
		l.queue[slices.IndexFunc(l.queue, func(t lazyTransfer) bool { return t.done == done })].copy = func() error { return nil }
	}
}

func (l *deferringLink) Revoke(key []byte) (finish func() error) {
	l.memoryLink.Revoke(key)
	if l.finishesAfterClose {
		return func() error { return nil }
	}
	return nil
}

func (l *deferringLink) Evict([]byte) (finish func() error, ok bool) { return nil, l.fakesEvict }

func (l *deferringLink) Arm() bool { return len(l.queue) == 0 && l.memoryLink.Arm() }

func (l *deferringLink) Poll() (bool, error) {
	progressed, err := l.memoryLink.Poll()
	if progressed || err != nil || len(l.queue) == 0 {
		return progressed, err
	}
	t := l.queue[0]
	l.queue = l.queue[1:]
	t.done.Transferred(t.copy())
	if l.endsTwice {
		t.done.Transferred(nil)
	}
	return true, nil
}
