package ring

import (
	"fmt"
	"math/bits"
	"sync/atomic"

	"github.com/tagwire/tagwire/tl"
)

// MaxShort is the longest body that fits in a slot.
const MaxShort = 32

const (
	slotCount = 256 // a power of two, so that positions survive a counter's wrap
	cacheLine = 64
	linePair  = 2 * cacheLine // processors fetch lines in aligned pairs
	pageSize  = 4 << 10
)

// ErrDamaged is wrapped by the error of a port that finds, in shared memory, a
// value that no working peer would have written.
var ErrDamaged = fmt.Errorf("%w: the shared ring is damaged", tl.ErrProtocol)

// A slot holds one frame.
type slot struct {
	// control has the body's length in its upper half and the frame's stamp in
	// its lower half.
	control atomic.Uint64
	header  tl.Header
	body    [MaxShort]byte
}

// stamp returns the sequence number that marks frame n as published, which is the number of
// the first frame of the next lap. Until then the slot holds stamp(n)-slotCount. That is zero
// on the first lap, so zeroed memory is an empty ring. Any other value is damage.
func stamp(n uint32) uint32 { return n&^(slotCount-1) + slotCount }

// A flag is one side's request for a doorbell.
type flag struct {
	raised atomic.Uint32
	_      [linePair - 4]byte
}

// take lowers the flag and reports whether it was raised. It loads first so
// that, while nobody sleeps, the line stays in both caches.
func (f *flag) take() bool { return f.raised.Load() != 0 && f.raised.Swap(0) != 0 }

// shared is the part of a ring's memory that comes before the bulk area.
type shared struct {
	// Go checks a pointer for nil by reading its first byte, so whatever lay here
	// would be pulled into both sides' caches for every frame.
	_ [linePair]byte

	consumed atomic.Uint64 // a packed position, written by the consumer
	_        [linePair - 8]byte

	wantsFrame flag // raised by the consumer
	wantsRoom  flag // raised by the producer
	slots      [slotCount]slot
}

// A position counts the slots and bulk bytes that have passed through a ring.
// Both counts wrap, so only their differences mean anything.
type position struct{ slots, bulk uint32 }

func (p position) pack() uint64   { return uint64(p.bulk)<<32 | uint64(p.slots) }
func unpack(word uint64) position { return position{slots: uint32(word), bulk: uint32(word >> 32)} }

// A Ring is the memory of one direction.
type Ring struct {
	shared *shared
	// bulk is nil in a ring on the heap until the producer first needs it. The
	// frame that it was made for publishes it to the consumer.
	bulk     []byte
	bulkSize uint32
}

// New returns an empty ring on the heap. The size of its bulk area must be a
// power of two, from 4 KiB to 1 GiB.
func New(bulkSize int) *Ring {
	return &Ring{shared: new(shared), bulkSize: checkBulkSize(bulkSize)}
}

// MaxBody returns the longest body that a ring with the given bulk area carries.
// At least four fit at once, so that both sides can be copying at the same time.
func MaxBody(bulkSize int) int { return min(bulkSize/4, ExchangeSize) }

func checkBulkSize(n int) uint32 {
	if n < pageSize || n > 1<<30 || bits.OnesCount(uint(n)) != 1 {
		panic(fmt.Sprintf("ring: bad bulk size %d", n))
	}
	return uint32(n)
}

// place says where a body of n bytes goes once used bulk bytes have passed: its
// offset in the bulk area, and the count after it. Bodies start on a cache line
// and are never split; one that would cross the end starts at the beginning.
func (r *Ring) place(used, n uint32) (offset, next uint32) {
	n = wholeLines(n)
	offset = used & (r.bulkSize - 1)
	if left := r.bulkSize - offset; n > left {
		return 0, used + left + n
	}
	return offset, used + n
}
