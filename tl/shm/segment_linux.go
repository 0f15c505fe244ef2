package shm

import (
	"fmt"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/link/ring"
	"github.com/tagwire/tagwire/internal/sys/cores"
)

// A segment is the memory of one link: a page with a gate for each direction,
// the ring from the dialer, the ring from the acceptor, and the exchange buffers. A page takes
// up memory only once it has been touched.
type segment []byte

const (
	gatesSize = 4 << 10

	// A ring's bulk area has one of two sizes, which the dialer chooses. Writing
	// to lines that are still in the reader's own cache halves the bandwidth, so a
	// wide area is larger than that cache. It is for a process's first few links
	// only, since a link keeps the pages that it has used, and for no more links
	// than there are other cores to read them.
	narrowBulk   = 256 << 10
	wideBulk     = 2 << 20
	maxWideLinks = 8

	// Only a wide link has exchange buffers: enough for each side to send 1 MiB before it receives.
	wideExchangeBuffers = 32

	segmentName  = "tagwire-link" // as /proc shows it
	segmentSeals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL
)

// wideLinks counts the wide segments that this process has mapped.
var wideLinks atomic.Int32

func segmentSize(bulk int) int { return gatesSize + 2*ring.Size(bulk) + exchangeBytes(bulk) }

func exchangeBytes(bulk int) int {
	if bulk == wideBulk {
		return wideExchangeBuffers * ring.ExchangeSize
	}
	return 0
}

func (s segment) bulk() int {
	if s.wide() {
		return wideBulk
	}
	return narrowBulk
}

func (s segment) exchange() []byte { return s[gatesSize+2*ring.Size(s.bulk()):] }

func (s segment) wide() bool { return len(s) == segmentSize(wideBulk) }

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
	size := segmentSize(narrowBulk)
	if int(wideLinks.Load()) < min(maxWideLinks, cores.Count()-1) {
		size = segmentSize(wideBulk)
	}
	err = unix.Ftruncate(fd, int64(size))
	if err == nil {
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
	if narrow, wide := segmentSize(narrowBulk), segmentSize(wideBulk); size != int64(narrow) && size != int64(wide) {
		return nil, fmt.Errorf("the memory file has %d bytes, not %d or %d", size, narrow, wide)
	}
	s, err := mapFile(fd, 0, int(size))
	if segment(s).wide() {
		wideLinks.Add(1)
	}
	return s, err
}

func (s segment) unmap() {
	if s.wide() {
		wideLinks.Add(-1)
	}
	unmap(s)
}

func (s segment) ring(d direction) *ring.Ring {
	size := ring.Size(s.bulk())
	return ring.Mapped(s[gatesSize+int(d)*size:][:size])
}

// gate returns the gate for writes in direction d. It is valid while s is mapped.
func (s segment) gate(d direction) *gate {
	// The first page is aligned and has room for both. A gate holds no pointers,
	// so any contents are valid.
	return &(*[2]gate)(unsafe.Pointer(&s[0]))[d]
}
