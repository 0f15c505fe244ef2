package collectives

import (
	"context"
	"fmt"
	"slices"

	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/tl/mem"
)

// A Grid is a communicator whose ranks lie in a Cartesian grid, in row-major order: the last
// coordinate varies fastest. It must be closed. On a rank that the grid leaves out, Comm is nil.
type Grid struct {
	*Comm
	shape gridShape
}

// A gridShape is what ranks must agree on when they make a grid. It is sent as it is.
type gridShape struct {
	Len      int32 // how many dimensions there are
	Sizes    [maxDims]int32
	Periodic [maxDims]bool
	Dropped  [maxDims]bool // by a Sub
}

func (s gridShape) String() string {
	if slices.Contains(s.Dropped[:], true) {
		keep := make([]bool, s.Len)
		for dim := range keep {
			keep[dim] = !s.Dropped[dim]
		}
		return fmt.Sprintf("Sub(%v)", keep)
	}
	return fmt.Sprintf("Grid(sizes %v, periodic %v)", s.Sizes[:s.Len], s.Periodic[:s.Len])
}

func (s *gridShape) addDim(size int, periodic bool) {
	s.Sizes[s.Len], s.Periodic[s.Len] = int32(size), periodic
	s.Len++
}

// ranks returns the product of the sizes of the dimensions from first on.
func (s *gridShape) ranks(first int) int {
	n := 1
	for _, size := range s.Sizes[first:s.Len] {
		n *= int(size)
	}
	return n
}

// Grid is a collective that makes a grid of c's ranks, which keep their numbers. dims has the
// size of each dimension, up to 16 of them. Sizes of zero are chosen by [GridDims]. If there is no
// zero, the grid may have fewer ranks than c, and leaves out the highest. periodic says which
// dimensions wrap round, and may be nil if none does. Ranks that differ on these get [ErrMismatch].
func (c *Comm) Grid(ctx context.Context, dims []int, periodic []bool) (Grid, error) {
	if c == nil {
		return Grid{}, errNoComm
	}
	shape, invalid := newGridShape(c.Size(), dims, periodic)
	if err := c.agreeOnShape(ctx, shape, invalid); err != nil {
		return Grid{}, err
	}
	color := 0
	if c.rank >= shape.ranks(0) {
		color = NoRank
	}
	return c.splitToGrid(ctx, color, shape)
}

func newGridShape(ranks int, dims []int, periodic []bool) (shape gridShape, err error) {
	if periodic != nil && len(periodic) != len(dims) {
		return shape, fmt.Errorf("periodic has %d entries, and there are %d dimensions", len(periodic), len(dims))
	}
	if slices.Contains(dims, 0) {
		dims, err = GridDims(ranks, dims...)
	} else {
		_, _, err = checkDims(ranks, dims)
	}
	if err != nil {
		return shape, err
	}
	for dim, size := range dims {
		shape.addDim(size, periodic != nil && periodic[dim])
	}
	return shape, nil
}

// Sub is a collective that cuts g into grids of fewer dimensions, and returns this rank's.
// keep says for each dimension whether they have it. So in two dimensions, Sub(ctx, false, true)
// gives each rank its row.
func (g Grid) Sub(ctx context.Context, keep ...bool) (Grid, error) {
	var invalid error
	if len(keep) != int(g.shape.Len) {
		invalid = fmt.Errorf("keep has %d entries, and there are %d dimensions", len(keep), g.shape.Len)
		keep = nil
	}
	cut, color := g.shape, 0
	var shape gridShape
	for dim, kept := range keep {
		if size := int(cut.Sizes[dim]); kept {
			shape.addDim(size, cut.Periodic[dim])
		} else {
			cut.Dropped[dim] = true
			color = color*size + g.coord(g.Rank(), dim)
		}
	}
	if err := g.agreeOnShape(ctx, cut, invalid); err != nil {
		return Grid{}, err
	}
	return g.splitToGrid(ctx, color, shape)
}

// agreeOnShape is a collective that breaks the communicator unless every rank gives the same shape.
func (c *Comm) agreeOnShape(ctx context.Context, own gridShape, invalid error) error {
	shapes := make([]gridShape, c.Size())
	a := args{kind: schedule.AllGather, partOf: partOfGrid, dstBuf: mem.Of(shapes), srcBuf: mem.Of([]gridShape{own}), invalid: invalid}
	if err := c.do(ctx, &a); err != nil {
		return err
	}
	other := slices.IndexFunc(shapes, func(s gridShape) bool { return s != own })
	if other < 0 {
		return nil
	}
	theirs := shapes[other]
	theirs.Len = min(max(theirs.Len, 0), maxDims) // a peer's value must not cause a panic
	return c.failCollective(fault.Newf(ErrMismatch, "%v: rank %d called %v, and rank %d called %v", ErrMismatch, c.rank, own, other, theirs))
}

// splitToGrid is a Split whose communicators are grids of a shape.
func (c *Comm) splitToGrid(ctx context.Context, color int, shape gridShape) (Grid, error) {
	child, err := c.Split(ctx, color, 0)
	if err != nil {
		return Grid{}, err
	}
	g := Grid{child, shape}
	if child == nil {
		return g, nil
	}
	child.job.lock()
	defer child.job.unlock()
	for dim := range int(shape.Len) {
		child.planner.neighbours = append(child.planner.neighbours, g.step(dim, -1), g.step(dim, +1))
	}
	return g, nil
}
