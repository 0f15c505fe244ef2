package simlane

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// A key is keyBase, plus 2^16 times the index of its end, plus the index of its exposure.
const keyBase = 0x5117_1a9e << 32

var (
	errBadRequest = errors.New("no exposed buffer allows that")
	errOneSided   = errors.New("the simulated read or write failed")
	errRevoke     = errors.New("the simulated revocation failed")
)

type exposure struct {
	buf     mem.Buffer
	access  tl.Access
	revoked bool
	evicted bool
	// revoking takes the result of a revocation that is under way. Until then, an evicted writer goes on.
	revoking chan<- error
	late     []lateWrite
}

// injectFault counts a one-sided operation, and reports whether it fails.
func (l *link) injectFault() bool {
	return l.failsNow() || l.network.config.Flaky && l.rand.IntN(faultOdds) == 0
}

func (l *link) Expose(key []byte, buf mem.Buffer, access tl.Access) ([]byte, bool) {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	if l.closed {
		l.violation("exposed a buffer after it had closed")
	}
	if l.injectFault() {
		l.note("refuse to expose", tl.Header{}, buf.Len())
		return key, false
	}
	l.note("expose", tl.Header{}, buf.Len())
	l.exposures = append(l.exposures, exposure{buf: buf, access: access})
	return binary.LittleEndian.AppendUint64(key, l.firstKey()+uint64(len(l.exposures)-1)), true
}

func (l *link) firstKey() uint64 { return keyBase + uint64(l.index)<<16 }

func (l *link) exposure(key []byte) *exposure {
	if len(key) == 8 {
		if i := binary.LittleEndian.Uint64(key) - l.firstKey(); i < uint64(len(l.exposures)) {
			return &l.exposures[i]
		}
	}
	return nil
}

func (l *link) violation(what string) {
	l.network.violations = append(l.network.violations, fmt.Errorf("%v %s", l, what))
}

func (l *link) Revoke(key []byte) (finish func() error) {
	l.network.mu.Lock()
	defer l.network.unlock()
	x := l.exposure(key)
	if x == nil || x.revoked {
		l.violation("revoked a key that was not in use")
		return nil
	}
	return l.startRevoke(x)
}

// startRevoke returns nil, or on a link with background transfers perhaps a function that waits
// for a step of the network.
func (l *link) startRevoke(x *exposure) (finish func() error) {
	x.revoked = true
	if !l.network.config.Mover || l.closed || l.rand.IntN(4) == 0 {
		return nil
	}
	result := make(chan error, 1)
	x.revoking = result
	return func() error { return <-result }
}

// revokeEvents appends the end of each revocation that is under way and has no late write to wait for.
// One that fails cuts the link.
func (l *link) revokeEvents(events []func()) []func() {
	for i := range l.exposures {
		if x := &l.exposures[i]; x.revoking != nil && len(x.late) == 0 {
			events = append(events, func() {
				l.note("finish revoking", tl.Header{}, x.buf.Len())
				var err error
				if l.failsNow() {
					l.sever()
					err = errRevoke
				}
				x.endRevoke(err)
			})
		}
	}
	return events
}

func (x *exposure) endRevoke(err error) {
	if x.revoking != nil {
		x.revoking <- err
		x.revoking = nil
	}
}

func (*link) MaxTransferLen() int { return tl.MaxCopy }

// StartTransfer copies at once.
func (l *link) StartTransfer(t tl.Transfer, _ tl.Completion) (pending bool, err error) {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	return false, l.copy(t)
}

func (l *link) StopTransfer(done tl.Completion) {
	l.network.mu.Lock()
	defer l.network.unlock()
	if t := l.underWay(done); t != nil {
		l.note("stop", tl.Header{}, t.Len)
		t.stopped = true
	} else {
		l.violation("stopped a transfer that was not under way")
	}
}

// target returns the peer's exposure that allows a transfer, or nil.
func (l *link) target(t tl.Transfer) *exposure {
	x := l.peer.exposure(t.Key)
	if x == nil && slices.ContainsFunc(l.network.ends, func(end *link) bool { return end.closed && end.exposure(t.Key) != nil }) {
		l.violation("used the key of a link that has closed")
	}
	if x == nil || x.access != t.Access || min(t.LocalOffset, t.RemoteOffset, t.Len) < 0 ||
		t.Len > min(t.Local.Len()-t.LocalOffset, x.buf.Len()-t.RemoteOffset) {
		return nil
	}
	return x
}

// copy is as unkind as the rules allow: a read goes on working after its key is
// revoked but not evicted, and an operation that fails leaves zeros where its bytes belong.
func (l *link) copy(t tl.Transfer) error {
	x := l.target(t)
	switch {
	case x == nil:
		return errBadRequest
	case l.cut || l.peer.closed || x.evicted && x.revoking == nil:
		return errOneSided
	case x.revoked && !x.evicted && t.Access == tl.WriteAccess:
		l.violation("wrote with a key that had been revoked")
		return errBadRequest
	}
	what, dst, to, src, from := "read", t.Local, t.LocalOffset, x.buf, t.RemoteOffset
	if t.Access == tl.WriteAccess {
		what, dst, to, src, from = "write", src, from, dst, to
	}
	data := make([]byte, t.Len)
	var err error
	if l.injectFault() {
		what, err = "fail to "+what, errOneSided
	} else {
		src.CopyOut(data, from)
	}
	l.note(what, tl.Header{W0: uint64(t.RemoteOffset)}, t.Len)
	dst.CopyIn(data, to)
	return err
}
