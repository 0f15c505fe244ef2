package collectives

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/internal/sys/arena"
	"github.com/tagwire/tagwire/tl/mem"
)

// A blockLength is what each rank tells each other in the first step of an AllToAllNew.
type blockLength struct{ Elements int64 }

// AllToAllNew is [AllToAllV] for ranks that do not know how much they will receive. It sends
// blocks[i] to rank i, and returns new slices, of which slice i came from rank i. It is two
// collectives, one for the lengths and one for the data, so it has no non-blocking form.
func AllToAllNew[T any](ctx context.Context, c *Comm, blocks [][]T) ([][]T, error) {
	empty := mem.Of[T](nil)
	invalid := empty.Err()
	if len(blocks) != c.Size() {
		invalid = fmt.Errorf("there are %d blocks and %d ranks", len(blocks), c.Size())
	}
	srcCounts, lengths := make([]int, len(blocks)), make([]blockLength, len(blocks))
	for rank, block := range blocks {
		srcCounts[rank] = mem.Of(block).Count()
		lengths[rank].Elements = int64(srcCounts[rank])
	}
	err := c.do(ctx, &args{kind: schedule.AllToAll, partOf: partOfAllToAllNew, dstBuf: mem.Of(lengths), srcBuf: mem.Of(lengths), invalid: invalid})
	if err != nil {
		return nil, err
	}

	dstCounts, total, invalid := countsToReceive(lengths, max(empty.ElemSize(), 1))
	dst := make([]T, total)
	err = c.do(ctx, &args{
		kind: schedule.AllToAllV, partOf: partOfAllToAllNew, invalid: invalid,
		dstBuf: mem.Of(dst), dstCounts: dstCounts, srcBuf: mem.Of(slices.Concat(blocks...)), srcCounts: srcCounts,
	})
	if err != nil {
		return nil, err
	}
	received := make([][]T, len(blocks))
	for rank, n := range dstCounts {
		received[rank], dst = dst[:n:n], dst[n:]
	}
	return received, nil
}

// countsToReceive returns the lengths and their total, unless this machine has no room for so many elements.
func countsToReceive(lengths []blockLength, elemSize int) (counts []int, total int, err error) {
	counts = make([]int, len(lengths))
	for rank, length := range lengths {
		if length.Elements < 0 || length.Elements > int64(math.MaxInt/elemSize-total) {
			return nil, 0, fmt.Errorf("rank %d would send %d elements, which is out of range", rank, length.Elements)
		}
		counts[rank] = int(length.Elements)
		total += counts[rank]
	}
	if size := total * elemSize; size > maxUncheckedSize {
		if err := arena.CheckFits(size); err != nil {
			return nil, 0, fmt.Errorf("there is no room for what the ranks would send: %w", err)
		}
	}
	return counts, total, nil
}
