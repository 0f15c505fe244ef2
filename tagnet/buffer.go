package tagnet

import (
	"context"
	"math/bits"
	"sync"

	"github.com/tagwire/tagwire/endpoint"
)

// A chunk is a pooled buffer that a send or a receive may be using.
type chunk struct {
	data    []byte
	request endpoint.Request
	next    *chunk
}

// pools holds chunks by the logarithm of their capacity, up to maxChunk.
var pools [19]sync.Pool

// newChunk returns a chunk of n bytes, for n from 1 to maxChunk.
func newChunk(n int) *chunk {
	class := bits.Len(uint(n - 1))
	if c, ok := pools[class].Get().(*chunk); ok {
		c.data = c.data[:n]
		return c
	}
	return &chunk{data: make([]byte, n, 1<<class)}
}

func (c *chunk) free() {
	*c = chunk{data: c.data}
	pools[bits.Len(uint(cap(c.data)-1))].Put(c)
}

// A sendQueue holds the chunks whose sends have not been collected, oldest first.
type sendQueue struct{ first, last *chunk }

func (q *sendQueue) push(c *chunk) {
	if q.first == nil {
		q.first = c
	} else {
		q.last.next = c
	}
	q.last = c
}

// collect waits for the oldest send, which it cancels if ctx ends first.
func (q *sendQueue) collect(ctx context.Context) error {
	c := q.first
	_, err := c.request.Wait(ctx)
	q.first = c.next
	if q.first == nil {
		q.last = nil
	}
	c.free()
	return err
}
