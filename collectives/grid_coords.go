package collectives

import (
	"slices"

	"github.com/tagwire/tagwire/internal/fault"
)

// Dims returns the size of each dimension.
func (g Grid) Dims() []int {
	dims := make([]int, g.shape.Len)
	for dim := range dims {
		dims[dim] = int(g.shape.Sizes[dim])
	}
	return dims
}

// Periodic reports for each dimension whether it wraps round.
func (g Grid) Periodic() []bool { return slices.Clone(g.shape.Periodic[:g.shape.Len]) }

// Coords returns this rank's coordinates, or nil if the grid leaves it out.
func (g Grid) Coords() []int {
	coords, _ := g.CoordsOf(g.Rank()) // it fails only for NoRank
	return coords
}

// CoordsOf returns the coordinates of a rank.
func (g Grid) CoordsOf(rank int) ([]int, error) {
	if ranks := g.shape.ranks(0); rank < 0 || rank >= ranks {
		return nil, fault.Newf(ErrInvalid, "rank %d is out of range, for the grid has ranks 0 to %d", rank, ranks-1)
	}
	coords := make([]int, g.shape.Len)
	for dim := range coords {
		coords[dim] = g.coord(rank, dim)
	}
	return coords, nil
}

// RankAt returns the rank at some coordinates. They wrap round in a periodic dimension. Beyond the
// edge of another, the rank is [NoRank].
func (g Grid) RankAt(coords ...int) (int, error) {
	if len(coords) != int(g.shape.Len) {
		return NoRank, fault.Newf(ErrInvalid, "there are %d coordinates, and the grid has %d dimensions", len(coords), g.shape.Len)
	}
	rank := 0
	for dim, coord := range coords {
		coord, inside := g.wrap(dim, coord)
		if !inside {
			return NoRank, nil
		}
		rank = rank*int(g.shape.Sizes[dim]) + coord
	}
	return rank, nil
}

// Shift returns the ranks that lie some steps before and after this one in a dimension: those
// to receive from and to send to, when all ranks pass data that far along. steps may be
// negative. Beyond an edge the rank is [NoRank], which sends and receives accept.
func (g Grid) Shift(dim, steps int) (from, to int, err error) {
	switch {
	case g.Comm == nil:
		return NoRank, NoRank, errNoComm
	case dim < 0 || dim >= int(g.shape.Len):
		return NoRank, NoRank, fault.Newf(ErrInvalid, "dimension %d is out of range, for the grid has %d", dim, g.shape.Len)
	}
	if g.shape.Periodic[dim] {
		steps %= int(g.shape.Sizes[dim]) // so that no sum overflows
	}
	return g.step(dim, -steps), g.step(dim, steps), nil
}

// step returns the rank that lies some steps after this one in a dimension, or NoRank.
func (g Grid) step(dim, steps int) int {
	own := g.coord(g.rank, dim)
	coord, inside := g.wrap(dim, own+steps)
	if !inside {
		return NoRank
	}
	return g.rank + (coord-own)*g.shape.ranks(dim+1)
}

func (g Grid) coord(rank, dim int) int { return rank / g.shape.ranks(dim+1) % int(g.shape.Sizes[dim]) }

// wrap brings a coordinate into range if its dimension is periodic, and reports whether it is then in range.
func (g Grid) wrap(dim, coord int) (wrapped int, inside bool) {
	size := int(g.shape.Sizes[dim])
	if g.shape.Periodic[dim] {
		return (coord%size + size) % size, true
	}
	return coord, 0 <= coord && coord < size
}
