package shm

import (
	"fmt"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/ring"
)

// A segment is the memory of one link: a page with a gate for each direction,
// the ring from the dialer, and the ring from the acceptor. A page takes up
// memory only once it has been touched.
type segment []byte

const (
	gatesSize = 4 << 10
	bulkSize  = 256 << 10

	segmentName  = "tagwire-link" // as /proc shows it
	segmentSeals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL
)

func segmentSize() int { return gatesSize + 2*ring.Size(bulkSize) }

// A direction is one half of a segment, named for the side that sends.
type direction int

const (
	fromDialer direction = iota
	fromAcceptor
)

// A gate lets the owner of exposed memory stop its peer's writes. The writer
// sets writing and then tests revoked, and the owner sets revoked and then tests
// writing, so at least one of them sees the other.
type gate struct {
	writing atomic.Uint32
	revoked atomic.Uint32
	_       [120]byte // the two writers do not share cache lines
}

// createSegmentFile returns a sealed file of zeros to hold a segment.
func createSegmentFile() (int, error) {
	fd, err := unix.MemfdCreate(segmentName, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return -1, fmt.Errorf("creating a memory file: %w", explainLimit(err))
	}
	if err = unix.Ftruncate(fd, int64(segmentSize())); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, segmentSeals)
	}
	if err != nil {
		closeDescriptor(fd)
		return -1, fmt.Errorf("sizing and sealing a memory file: %w", err)
	}
	return fd, nil
}

// mapSegment checks and maps a segment's file, which may be closed afterwards.
func mapSegment(fd int) (segment, error) {
	size, err := sealedSize(fd, segmentSeals)
	if err != nil {
		return nil, err
	}
	if size != int64(segmentSize()) {
		return nil, fmt.Errorf("the memory file has %d bytes, not %d", size, segmentSize())
	}
	return mapFile(fd, 0, segmentSize())
}

func (s segment) ring(d direction) *ring.Ring {
	size := ring.Size(bulkSize)
	return ring.Mapped(s[gatesSize+int(d)*size:][:size])
}

// gate returns the gate for writes in direction d. It is valid while s is mapped.
func (s segment) gate(d direction) *gate {
	// The first page is aligned and has room for both. A gate holds no pointers,
	// so any contents are valid.
	return &(*[2]gate)(unsafe.Pointer(&s[0]))[d]
}
