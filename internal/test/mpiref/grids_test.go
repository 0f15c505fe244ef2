package mpiref

import (
	"context"
	"errors"
	"slices"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/mem"
)

func int32s(values ...int) (converted []int32) {
	for _, v := range values {
		converted = append(converted, int32(v))
	}
	return converted
}

func (h *hearing) dims() {
	var all []int
	var failure error
	for ranks := 1; ranks <= 64; ranks++ {
		for n := 1; n <= 3; n++ {
			dims, err := collectives.GridDims(ranks, make([]int, n)...)
			all, failure = append(all, dims...), errors.Join(failure, err)
		}
	}
	compare(h, "GridDims", "-", 0, int32s(all...), failure)
}

// grid makes a grid in which the bits of turn say which dimensions are periodic, and which a sub-grid keeps.
func (h *hearing) grid(ctx context.Context, turn int) {
	bits := []bool{turn&1 != 0, turn&2 != 0, turn&4 != 0}
	g, err := h.comm.Grid(ctx, make([]int, len(bits)), bits)
	compare(h, "Coords", "-", turn, int32s(g.Coords()...), err)

	var peers []int
	for dim := range bits {
		for steps := -2; steps <= 2; steps++ {
			from, to, shiftErr := g.Shift(dim, steps)
			peers, err = append(peers, from, to), errors.Join(err, shiftErr)
		}
	}
	compare(h, "Shift", "-", turn, int32s(peers...), err)

	sizes := []int{4, 5, 6}
	array := integers[int32](h.rank, sizes[0]*sizes[1]*sizes[2])
	faces, err := collectives.HaloFaces(array, sizes, 1)
	compare(h, "Exchange", "-", turn, array, errors.Join(err, g.Exchange(ctx, faces)))

	box := make([]int32, 2*3*2)
	into, _ := mem.Of(box).Bytes()
	view := mem.Subarray(array, sizes, []int{2, 3, 2}, slices.Repeat([]int{turn % 3}, len(sizes)))
	view.CopyOut(into, 0)
	compare(h, "Subarray", "-", turn, box, view.Err())

	sub, err := g.Sub(ctx, bits...)
	h.members(ctx, "Sub", turn, sub.Comm, errors.Join(err, g.Close(ctx)))
}
