package main

import (
	"context"
	"slices"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/mem"
)

// The temperatures at which the plate's edges are kept. The other two, and the
// plate at the start, are at zero.
const topEdge, leftEdge = 100.0, 50.0

// A block is one rank's cells, in a halo one cell wide. The halo holds copies of
// the neighbours' nearest cells, or the temperature of the plate's edge.
type block struct {
	region
	north, south, west, east int // ranks

	stride      int       // from a cell to the one below it
	cells, next []float64 // row by row, halo included
	out, in     []float64 // a column that is being sent, and one being received
}

func newBlock(g grid, rank int) *block {
	b := &block{
		region: g.region(rank),
		north:  g.neighbour(rank, -1, 0),
		south:  g.neighbour(rank, +1, 0),
		west:   g.neighbour(rank, 0, -1),
		east:   g.neighbour(rank, 0, +1),
	}
	b.stride = b.width + 2
	b.cells = make([]float64, (b.height+2)*b.stride)
	b.out, b.in = make([]float64, b.height), make([]float64, b.height)
	if b.top == 0 {
		for x := 1; x <= b.width; x++ {
			b.cells[x] = topEdge
		}
	}
	if b.left == 0 {
		for y := 1; y <= b.height; y++ {
			b.cells[y*b.stride] = leftEdge
		}
	}
	b.next = slices.Clone(b.cells)
	return b
}

// exchange brings the halo up to date. All ranks shift their edges the same way
// at once, and SendRecv cannot deadlock, as a Send followed by a Recv could.
func (b *block) exchange(ctx context.Context, comm *collectives.Comm) error {
	if err := b.shiftRow(ctx, comm, 1, b.north, b.height+1, b.south); err != nil {
		return err
	}
	if err := b.shiftRow(ctx, comm, b.height, b.south, 0, b.north); err != nil {
		return err
	}
	if err := b.shiftColumn(ctx, comm, 1, b.west, b.width+1, b.east); err != nil {
		return err
	}
	return b.shiftColumn(ctx, comm, b.width, b.east, 0, b.west)
}

// shiftRow sends a row to one rank, and fills a row of the halo from another.
func (b *block) shiftRow(ctx context.Context, comm *collectives.Comm, edge, to, halo, from int) error {
	row := func(y int) []float64 { return b.cells[y*b.stride+1:][:b.width] }
	_, err := collectives.SendRecv(ctx, comm, row(edge), to, tagHalo, row(halo), from, tagHalo)
	return err
}

// shiftColumn does the same for columns, whose cells are not side by side.
func (b *block) shiftColumn(ctx context.Context, comm *collectives.Comm, edge, to, halo, from int) error {
	for y := range b.out {
		b.out[y] = b.cells[(y+1)*b.stride+edge]
	}
	status, err := collectives.SendRecv(ctx, comm, b.out, to, tagHalo, b.in, from, tagHalo)
	if err != nil {
		return err
	}
	for y, cell := range b.in[:status.Count] { // none from NoRank
		b.cells[(y+1)*b.stride+halo] = cell
	}
	return nil
}

// relax replaces each cell by the mean of the four around it.
func (b *block) relax() {
	for y := 1; y <= b.height; y++ {
		for i := y*b.stride + 1; i <= y*b.stride+b.width; i++ {
			b.next[i] = (b.cells[i-b.stride] + b.cells[i+b.stride] + b.cells[i-1] + b.cells[i+1]) / 4
		}
	}
	b.cells, b.next = b.next, b.cells
}

// interior returns a view of the cells without the halo.
func (b *block) interior() mem.Buffer {
	return mem.Strided(b.cells[b.stride+1:], b.height, b.width, b.stride)
}
