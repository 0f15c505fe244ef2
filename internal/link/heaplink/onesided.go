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

var _ tl.OneSided = (*link)(nil)

func (l *link) Expose(key []byte, buf mem.Buffer, access tl.Access) ([]byte, bool) {
	if l.exposures.closed || buf.Err() != nil {
		return key, false
	}
	return l.exposures.add(key, buf, access), true
}

func (l *link) Revoke(key []byte) { l.exposures.remove(key) }

func (l *link) Read(dst mem.Buffer, key []byte, offset, n int) error {
	return l.transfer(dst, key, offset, n, tl.ReadAccess)
}

func (l *link) Write(src mem.Buffer, key []byte, offset, n int) error {
	return l.transfer(src, key, offset, n, tl.WriteAccess)
}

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

// transfer copies between local and the peer's buffer, the way that access says.
func (l *link) transfer(local mem.Buffer, key []byte, offset, n int, access tl.Access) error {
	if l.exposures.closed {
		return net.ErrClosed
	}
	remote, err := l.peer.exposures.lock(key)
	if err != nil {
		return err
	}
	defer remote.Unlock()
	if remote.access != access {
		return errAccess
	}
	if offset < 0 || n < 0 || n > min(local.Len(), remote.buf.Len())-offset {
		return fmt.Errorf("%d bytes at offset %d do not fit a local buffer of %d bytes and an exposed one of %d",
			n, offset, local.Len(), remote.buf.Len())
	}
	if access == tl.ReadAccess {
		l.move(local, remote.buf, offset, n)
	} else {
		l.move(remote.buf, local, offset, n)
	}
	return nil
}

// move copies the n bytes at offset in src to the same place in dst.
func (l *link) move(dst, src mem.Buffer, offset, n int) {
	end := offset + n
	if b, ok := src.Bytes(); ok {
		dst.CopyIn(b[offset:end], offset)
		return
	}
	if b, ok := dst.Bytes(); ok {
		src.CopyOut(b[offset:end], offset)
		return
	}
	if l.staging == nil {
		l.staging = make([]byte, stagingSize)
	}
	for ; offset < end; offset += stagingSize {
		piece := l.staging[:min(stagingSize, end-offset)]
		src.CopyOut(piece, offset)
		dst.CopyIn(piece, offset)
	}
}
