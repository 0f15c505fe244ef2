package shm

import (
	"errors"
	"fmt"
	"math"
	"net"
	"time"

	"github.com/tagwire/tagwire/internal/sys/arena"
	"github.com/tagwire/tagwire/internal/sys/memcopy"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// Close waits for up to writerPatience for a write in progress, looking at it
// every writerInterval. A write takes microseconds unless the peer is not running.
const (
	writerPatience = 200 * time.Millisecond
	writerInterval = 100 * time.Microsecond
)

var errRevoked = errors.New("the peer has closed the link and takes no more writes")

var (
	_ tl.RemoteMemory = (*link)(nil)
	_ tl.Mapper       = (*link)(nil)
)

func (l *link) Expose(key []byte, buf mem.Buffer, _ tl.Access) ([]byte, bool) {
	b, ok := buf.Bytes()
	if !ok || !l.sameUser || l.closed() {
		return key, false
	}
	span, ok := arena.Locate(b)
	if !ok || !l.shareArena() {
		return key, false
	}
	return extent{span, int64(len(b))}.appendKey(key), true
}

// shareArena reports whether the peer has been passed this process's arena,
// passing it if need be. The hold keeps that file the arena until Close.
func (l *link) shareArena() bool {
	if l.releaseArena != nil {
		return true
	}
	fd, release, err := arena.Hold()
	if err != nil {
		return false
	}
	if l.socket.pass(fd) != nil {
		release()
		return false
	}
	l.releaseArena = release
	return true
}

// Revoke has nothing to release, since a key only says where a buffer is.
func (*link) Revoke([]byte) (finish func() error) { return nil }

func (*link) MaxTransferLen() int { return tl.MaxCopy }

// StopTransfer has nothing to do, since no transfer is ever pending.
func (*link) StopTransfer(tl.Completion) {}

// StartTransfer copies at once.
func (l *link) StartTransfer(t tl.Transfer, _ tl.Completion) (pending bool, err error) {
	remote, region, err := l.resolve(t.Key, t.RemoteOffset, t.Len, t.LocalOffset, t.Local.Len())
	if err != nil {
		return false, err
	}
	if t.Access == tl.WriteAccess {
		l.outGate.writing.Store(1)
		defer l.outGate.writing.Store(0)
		if l.outGate.revoked.Load() != 0 {
			return false, errRevoked
		}
	}
	switch local, contiguous := t.Local.Bytes(); {
	case contiguous && t.Access == tl.ReadAccess:
		memcopy.Part(local[t.LocalOffset:], remote, len(local))
	case contiguous:
		memcopy.Part(remote, local[t.LocalOffset:][:t.Len], len(local))
	case t.Access == tl.ReadAccess:
		t.Local.CopyIn(remote, t.LocalOffset)
	default:
		t.Local.CopyOut(remote, t.LocalOffset)
	}
	arena.ReleaseIfFreed(region)
	return false, nil
}

func (l *link) View(to tl.Sink, key []byte, offset, n int) error {
	remote, region, err := l.resolve(key, offset, n, 0, math.MaxInt)
	if err != nil {
		return err
	}
	to.Consume(offset, remote)
	arena.ReleaseIfFreed(region)
	return nil
}

// resolve returns the n bytes at offset in the peer's buffer, having checked that
// they fit a local one of localLen bytes at localOffset, and the region that they lie in. Both
// stay mapped until the next call.
func (l *link) resolve(key []byte, offset, n, localOffset, localLen int) (part, region []byte, err error) {
	if l.closed() {
		return nil, nil, net.ErrClosed
	}
	remote, err := parseKey(key)
	if err != nil {
		return nil, nil, err
	}
	if offset < 0 || localOffset < 0 || n < 0 || n > localLen-localOffset || int64(n) > remote.length-int64(offset) {
		return nil, nil, fmt.Errorf("%d bytes at offset %d do not fit a local buffer of %d bytes and an exposed one of %d",
			n, offset, localLen, remote.length)
	}
	l.fetchPeerArena()
	region, err = l.peerArena.region(remote.Region, remote.RegionLen)
	if err != nil {
		return nil, nil, err
	}
	return region[remote.Offset:][offset:][:n], region, nil
}

// Map makes a mapping of its own, since those of transfers are evicted at any time.
func (l *link) Map(key []byte) (data []byte, release func(), err error) {
	if l.closed() {
		return nil, nil, net.ErrClosed
	}
	remote, err := parseKey(key)
	if err != nil {
		return nil, nil, err
	}
	l.fetchPeerArena()
	fd, err := l.peerArena.check(remote.Region, remote.RegionLen)
	if err != nil {
		return nil, nil, err
	}
	region, err := mapFile(fd, remote.Region, int(remote.RegionLen))
	if err != nil {
		return nil, nil, err
	}
	return region[remote.Offset:][:remote.length], func() {
		arena.ReleaseIfFreed(region)
		unmap(region)
	}, nil
}

// fetchPeerArena takes the peer's arena from the socket, if that has not been done. The peer
// passed it before it sent any key.
func (l *link) fetchPeerArena() {
	if file := &l.peerArena.file; !file.held && !file.lost {
		// Reading the socket may cancel an event that the worker has yet to collect, and Wake takes its place.
		l.Signalled()
		l.receiver.Wake()
	}
}

// stopPeerWrites shuts the peer's gate and waits for a write that is through it.
func (l *link) stopPeerWrites() error {
	l.inGate.revoked.Store(1)
	deadline := time.Now().Add(writerPatience)
	for l.inGate.writing.Load() != 0 {
		if time.Now().After(deadline) {
			return tl.ErrStillWriting
		}
		if l.socket.awaitEnd(writerInterval) {
			break
		}
	}
	return nil
}
