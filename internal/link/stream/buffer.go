package stream

import (
	"sync"

	"github.com/tagwire/tagwire/tl"
)

const (
	// smallSize is the room that a buffer has without borrowing a block.
	smallSize = 1536
	// blockSize is enough for the longest frame and the start of the next.
	blockSize = prefixSize + tl.MaxBody + lookahead
	// maxFreeBlocks bounds the memory that a pool keeps.
	maxFreeBlocks = 16
)

// A block puts the body of its first frame on a cache line. Without the padding, a
// body from a page-aligned buffer would land 28 bytes further into its page than it
// began, and Zen 3 copies 15 times slower at any distance from 1 to 31.
type block struct {
	_     [64 - prefixSize]byte
	bytes [blockSize]byte
}

// A Pool lends large buffers to the busy links of one lane, so that idle links
// need hold none. The zero value is ready, and safe for concurrent use.
//
// It is not a sync.Pool because every garbage collection would empty that, and
// messages would then allocate.
type Pool struct {
	mu   sync.Mutex
	free []*block
}

func (p *Pool) get() *block {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.free) - 1
	if last < 0 {
		return new(block)
	}
	b := p.free[last]
	p.free[last] = nil
	p.free = p.free[:last]
	return b
}

func (p *Pool) put(b *block) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.free) < maxFreeBlocks {
		p.free = append(p.free, b)
	}
}

// A buffer is a queue of at most blockSize bytes. It must not be copied.
type buffer struct {
	data  []byte // in small or in block; the queue is data[head:]
	head  int
	pool  *Pool
	block *block // taken from pool, or nil
	small [smallSize]byte
}

func (b *buffer) init(pool *Pool) {
	b.pool = pool
	b.data = b.small[:0]
}

func (b *buffer) bytes() []byte { return b.data[b.head:] }
func (b *buffer) len() int      { return len(b.data) - b.head }

// space returns n bytes at the end of the queue, for commit to add to it.
func (b *buffer) space(n int) []byte {
	if n > cap(b.data)-len(b.data) {
		b.makeRoom(n)
	}
	return b.data[len(b.data):][:n]
}

// makeRoom moves the queue to the start of memory that can hold n bytes more.
func (b *buffer) makeRoom(n int) {
	to := b.data[:cap(b.data)]
	if b.block == nil && b.len()+n > smallSize {
		b.block = b.pool.get()
		to = b.block.bytes[:]
	}
	b.data, b.head = to[:copy(to, b.bytes())], 0
}

func (b *buffer) commit(n int) { b.data = b.data[:len(b.data)+n] }

func (b *buffer) write(p []byte) { b.commit(copy(b.space(len(p)), p)) }

// consume removes n bytes from the front of the queue.
func (b *buffer) consume(n int) {
	b.head += n
	if b.head == len(b.data) {
		b.data, b.head = b.data[:0], 0
	}
}

// truncate keeps the first n bytes of the queue.
func (b *buffer) truncate(n int) { b.data = b.data[:b.head+n] }

// release empties the queue and returns its block, if any, to the pool.
func (b *buffer) release() {
	if b.block != nil {
		b.pool.put(b.block)
	}
	b.data, b.head, b.block = b.small[:0], 0, nil
}
