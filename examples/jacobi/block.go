package main

import (
	"errors"
	"slices"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/mem"
)

// The temperatures at which the plate's edges are kept. The other two, and the
// plate at the start, are at zero.
const topEdge, leftEdge = 100.0, 50.0

// A region is a rectangle of cells.
type region struct{ top, left, height, width int }

// regionAt returns the part of a plate that belongs to a place in a grid.
func regionAt(coords, dims []int, size int) region {
	top, bottom := coords[0]*size/dims[0], (coords[0]+1)*size/dims[0]
	left, right := coords[1]*size/dims[1], (coords[1]+1)*size/dims[1]
	return region{top: top, left: left, height: bottom - top, width: right - left}
}

// A block is one rank's cells, in a halo one cell wide. The halo holds copies of
// the neighbours' nearest cells, or the temperature of the plate's edge.
type block struct {
	region
	stride           int                // from a cell to the one below it
	cells, next      []float64          // row by row, halo included
	faces, nextFaces []collectives.Face // views of those
}

func newBlock(r region) (*block, error) {
	b := &block{region: r, stride: r.width + 2}
	b.cells = make([]float64, (b.height+2)*b.stride)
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

	var err, nextErr error
	sizes := []int{b.height + 2, b.stride}
	b.faces, err = collectives.HaloFaces(b.cells, sizes, 1)
	b.nextFaces, nextErr = collectives.HaloFaces(b.next, sizes, 1)
	return b, errors.Join(err, nextErr)
}

// relax replaces each cell by the mean of the four around it.
func (b *block) relax() {
	for y := 1; y <= b.height; y++ {
		for i := y*b.stride + 1; i <= y*b.stride+b.width; i++ {
			b.next[i] = (b.cells[i-b.stride] + b.cells[i+b.stride] + b.cells[i-1] + b.cells[i+1]) / 4
		}
	}
	b.cells, b.next = b.next, b.cells
	b.faces, b.nextFaces = b.nextFaces, b.faces
}

// interior returns a view of the cells without the halo.
func (b *block) interior() mem.Buffer {
	return mem.Strided(b.cells[b.stride+1:], b.height, b.width, b.stride)
}
