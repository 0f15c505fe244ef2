package main

import "github.com/tagwire/tagwire/collectives"

// A grid divides a plate into blocks, which ranks take row by row.
type grid struct {
	size       int // cells along each side of the plate
	rows, cols int // of blocks
}

// newGrid returns the squarest grid for a number of ranks. No block is empty.
func newGrid(size, ranks int) grid {
	cols := 1
	for n := 2; n*n <= ranks; n++ {
		if ranks%n == 0 {
			cols = n
		}
	}
	return grid{size: size, rows: min(ranks/cols, size), cols: min(cols, size)}
}

func (g grid) blocks() int { return g.rows * g.cols }

// A region is a rectangle of cells.
type region struct{ top, left, height, width int }

// region returns the part of the plate that a rank owns.
func (g grid) region(rank int) region {
	row, col := rank/g.cols, rank%g.cols
	top, bottom := row*g.size/g.rows, (row+1)*g.size/g.rows
	left, right := col*g.size/g.cols, (col+1)*g.size/g.cols
	return region{top: top, left: left, height: bottom - top, width: right - left}
}

// neighbour returns the rank whose block is a given number of rows and columns
// from another's. Beyond the plate it is NoRank, with which sends and receives do
// nothing, so the blocks at the edges need no code of their own.
func (g grid) neighbour(rank, down, across int) int {
	row, col := rank/g.cols+down, rank%g.cols+across
	if row < 0 || row >= g.rows || col < 0 || col >= g.cols {
		return collectives.NoRank
	}
	return row*g.cols + col
}
