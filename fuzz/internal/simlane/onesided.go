package simlane

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// A key is keyBase plus the index of its exposure.
const keyBase = 0x5117_1a9e << 32

var (
	errBadRequest = errors.New("no exposed buffer allows that")
	errOneSided   = errors.New("the simulated read or write failed")
)

type exposure struct {
	buf     mem.Buffer
	access  tl.Access
	revoked bool
	evicted bool
}

// mishap counts a one-sided operation, and reports whether it fails.
func (l *link) mishap() bool {
	return l.network.doomed() || l.network.config.Flaky && l.rand.IntN(whim) == 0
}

func (l *link) Expose(key []byte, buf mem.Buffer, access tl.Access) ([]byte, bool) {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	if l.mishap() {
		l.note("refuse to expose", tl.Header{}, buf.Len())
		return key, false
	}
	l.note("expose", tl.Header{}, buf.Len())
	l.exposures = append(l.exposures, exposure{buf: buf, access: access})
	return binary.LittleEndian.AppendUint64(key, keyBase+uint64(len(l.exposures)-1)), true
}

func (l *link) exposure(key []byte) *exposure {
	if len(key) == 8 {
		if i := binary.LittleEndian.Uint64(key) - keyBase; i < uint64(len(l.exposures)) {
			return &l.exposures[i]
		}
	}
	return nil
}

func (l *link) breach(what string) {
	l.network.breaches = append(l.network.breaches, fmt.Errorf("%v %s", l, what))
}

func (l *link) Revoke(key []byte) {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	if x := l.exposure(key); x != nil && !x.revoked {
		x.revoked = true
	} else {
		l.breach("revoked a key that was not in use")
	}
}

func (l *link) Read(dst mem.Buffer, key []byte, offset, n int) error {
	return l.transfer(dst, key, offset, n, tl.ReadAccess)
}

func (l *link) Write(src mem.Buffer, key []byte, offset, n int) error {
	return l.transfer(src, key, offset, n, tl.WriteAccess)
}

func (l *link) transfer(local mem.Buffer, key []byte, offset, n int, access tl.Access) error {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	return l.copy(local, key, offset, n, access)
}

// target returns the peer's exposure that allows a request, or nil.
func (l *link) target(local mem.Buffer, key []byte, offset, n int, access tl.Access) *exposure {
	x := l.peer.exposure(key)
	if x == nil || x.access != access || offset < 0 || n < 0 || n > min(local.Len(), x.buf.Len())-offset {
		return nil
	}
	return x
}

// copy is as unkind as the rules allow: a read goes on working after its key is
// revoked, and an operation that fails leaves zeros where its bytes belong.
func (l *link) copy(local mem.Buffer, key []byte, offset, n int, access tl.Access) error {
	x := l.target(local, key, offset, n, access)
	switch {
	case x == nil:
		return errBadRequest
	case l.cut || l.peer.closed || x.evicted:
		return errOneSided
	case x.revoked && access == tl.WriteAccess:
		l.breach("wrote with a key that had been revoked")
		return errBadRequest
	}
	what, dst, src := "read", local, x.buf
	if access == tl.WriteAccess {
		what, dst, src = "write", x.buf, local
	}
	data := make([]byte, n)
	var err error
	if l.mishap() {
		what, err = "fail to "+what, errOneSided
	} else {
		src.CopyOut(data, offset)
	}
	l.note(what, tl.Header{W0: uint64(offset)}, n)
	dst.CopyIn(data, offset)
	return err
}
