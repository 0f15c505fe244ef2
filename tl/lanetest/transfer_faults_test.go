package lanetest_test

import (
	"bytes"
	"math"
	"slices"

	"github.com/tagwire/tagwire/tl"
)

// A lazyMover is a link of the self lane that puts off each copy until Poll.
type lazyMover struct {
	oneSidedLink
	queue []lazyTransfer
	moverFlaws
}

type moverFlaws struct {
	limit       int  // it copies no more than this, and says nothing
	endsTwice   bool // each transfer
	keepsKey    bool
	stopSuccess bool // Stop drops the copy, and the transfer still succeeds
	fakesEvict  bool
}

type lazyTransfer struct {
	copy func() error
	done tl.Completion
}

func onMover(flaws moverFlaws) tl.Driver {
	return onSelf(func(link oneSidedLink) tl.Link {
		return &lazyMover{oneSidedLink: link, moverFlaws: flaws}
	})
}

func (*lazyMover) MaxTransferLen() int { return math.MaxInt }

func (l *lazyMover) StartTransfer(t tl.Transfer, done tl.Completion) (bool, error) {
	if !l.keepsKey {
		t.Key = bytes.Clone(t.Key)
	}
	if l.limit > 0 {
		t.Len = min(t.Len, l.limit)
	}
	l.queue = append(l.queue, lazyTransfer{func() error {
		_, err := l.oneSidedLink.StartTransfer(t, nil)
		return err
	}, done})
	return true, nil
}

func (l *lazyMover) StopTransfer(done tl.Completion) {
	if l.stopSuccess {
		l.queue[slices.IndexFunc(l.queue, func(t lazyTransfer) bool { return t.done == done })].copy = func() error { return nil }
	}
}

func (l *lazyMover) Evict([]byte) bool { return l.fakesEvict }
func (l *lazyMover) Arm() bool         { return len(l.queue) == 0 && l.oneSidedLink.Arm() }

func (l *lazyMover) Poll() (bool, error) {
	progressed, err := l.oneSidedLink.Poll()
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
