package heaplink

import (
	"errors"
	"fmt"
	"net"

	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// stagingSize keeps a staged piece in the first-level cache between its copies.
const stagingSize = 16 << 10

var errAccess = errors.New("the buffer was not exposed for that kind of access")

var _ tl.RemoteMemory = (*link)(nil)

func (l *link) Expose(key []byte, buf mem.Buffer, access tl.Access) ([]byte, bool) {
	if l.exposures.closed || buf.Err() != nil {
		return key, false
	}
	return l.exposures.add(key, buf, access), true
}

func (l *link) Revoke(key []byte) (finish func() error) {
	l.exposures.remove(key)
	return nil
}

func (*link) MaxTransferLen() int { return tl.MaxCopy }

// StopTransfer has nothing to do, since no transfer is ever pending.
func (*link) StopTransfer(tl.Completion) {}

func (l *link) View(to tl.Sink, key []byte, offset, n int) error {
	if l.exposures.closed {
		return net.ErrClosed
	}
	remote, err := l.peer.exposures.lock(key)
	if err != nil {
		return err
	}
	defer remote.Unlock()
	if remote.access != tl.ReadAccess {
		return errAccess
	}
	data, _ := remote.buf.Bytes()
	if offset < 0 || n < 0 || n > len(data)-offset {
		return fmt.Errorf("%d bytes at offset %d are not within %d contiguous ones", n, offset, len(data))
	}
	to.Consume(offset, data[offset:offset+n])
	return nil
}

// StartTransfer copies at once.
func (l *link) StartTransfer(t tl.Transfer, _ tl.Completion) (pending bool, err error) {
	if l.exposures.closed {
		return false, net.ErrClosed
	}
	remote, err := l.peer.exposures.lock(t.Key)
	if err != nil {
		return false, err
	}
	defer remote.Unlock()
	if remote.access != t.Access {
		return false, errAccess
	}
	if min(t.LocalOffset, t.RemoteOffset, t.Len) < 0 || t.Len > min(t.Local.Len()-t.LocalOffset, remote.buf.Len()-t.RemoteOffset) {
		return false, fmt.Errorf("%d bytes do not fit at offset %d in a local buffer of %d bytes and at %d in an exposed one of %d",
			t.Len, t.LocalOffset, t.Local.Len(), t.RemoteOffset, remote.buf.Len())
	}
	if t.Access == tl.ReadAccess {
		l.copy(t.Local, t.LocalOffset, remote.buf, t.RemoteOffset, t.Len)
	} else {
		l.copy(remote.buf, t.RemoteOffset, t.Local, t.LocalOffset, t.Len)
	}
	return false, nil
}

// copy copies n bytes from offset from in src to offset to in dst.
func (l *link) copy(dst mem.Buffer, to int, src mem.Buffer, from, n int) {
	if b, ok := src.Bytes(); ok {
		dst.CopyIn(b[from:from+n], to)
		return
	}
	if b, ok := dst.Bytes(); ok {
		src.CopyOut(b[to:to+n], from)
		return
	}
	if l.staging == nil {
		l.staging = make([]byte, stagingSize)
	}
	for done := 0; done < n; done += stagingSize {
		piece := l.staging[:min(stagingSize, n-done)]
		src.CopyOut(piece, from+done)
		dst.CopyIn(piece, to+done)
	}
}
