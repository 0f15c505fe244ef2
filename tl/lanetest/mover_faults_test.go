package lanetest_test

import (
	"bytes"
	"slices"

	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// A lazyMover makes a Mover of the self lane, by putting off each copy until Poll.
type lazyMover struct {
	tl.Link
	tl.Exposer
	copier tl.OneSided
	queue  []lazyTransfer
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
		return &lazyMover{Link: link, Exposer: link, copier: link, moverFlaws: flaws}
	})
}

func (l *lazyMover) StartRead(dst mem.Buffer, key []byte, offset, n int, done tl.Completion) error {
	return l.start(l.copier.Read, dst, key, offset, n, done)
}

func (l *lazyMover) StartWrite(src mem.Buffer, key []byte, offset, n int, done tl.Completion) error {
	return l.start(l.copier.Write, src, key, offset, n, done)
}

func (l *lazyMover) start(move func(mem.Buffer, []byte, int, int) error, local mem.Buffer, key []byte, offset, n int, done tl.Completion) error {
	if !l.keepsKey {
		key = bytes.Clone(key)
	}
	if l.limit > 0 {
		n = min(n, l.limit)
	}
	l.queue = append(l.queue, lazyTransfer{func() error { return move(local, key, offset, n) }, done})
	return nil
}

func (l *lazyMover) Stop(done tl.Completion) {
	if l.stopSuccess {
		l.queue[slices.IndexFunc(l.queue, func(t lazyTransfer) bool { return t.done == done })].copy = func() error { return nil }
	}
}

func (l *lazyMover) Evict([]byte) bool { return l.fakesEvict }
func (l *lazyMover) Arm() bool         { return len(l.queue) == 0 && l.Link.Arm() }

func (l *lazyMover) Poll() (bool, error) {
	progressed, err := l.Link.Poll()
	if progressed || err != nil || len(l.queue) == 0 {
		return progressed, err
	}
	t := l.queue[0]
	l.queue = l.queue[1:]
	if t.done.Transferred(t.copy()); l.endsTwice {
		t.done.Transferred(nil)
	}
	return true, nil
}
