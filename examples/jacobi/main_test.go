package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/examples/internal/exampletest"
	"github.com/tagwire/tagwire/internal/test/workertest"
)

// serial solves the whole plate in one piece, and returns what jacobi should print.
func serial(size, steps int) string {
	plate := make([]float64, size*size)
	at := func(y, x int) float64 {
		switch {
		case y < 0:
			return 100
		case x < 0:
			return 50
		case y == size || x == size:
			return 0
		}
		return plate[y*size+x]
	}
	for range steps {
		next := make([]float64, len(plate))
		for i := range next {
			y, x := i/size, i%size
			next[i] = (at(y-1, x) + at(y+1, x) + at(y, x-1) + at(y, x+1)) / 4
		}
		plate = next
	}
	var sum float64
	for _, cell := range plate {
		sum += cell
	}
	return fmt.Sprintf("%d x %[1]d plate after %d steps: mean temperature %v, centre %v\n",
		size, steps, sum/float64(size*size), at(size/2, size/2))
}

func TestAgreesWithASerialSolver(t *testing.T) {
	jacobi := exampletest.Build(t)
	t.Run("no launcher", func(t *testing.T) {
		assert.Equal(t, serial(96, 1000), jacobi.Run(t))
	})
	t.Run("more ranks than rows", func(t *testing.T) {
		assert.Equal(t, serial(3, 10), jacobi.Launch(t, 5, "-size", "3", "-steps", "10"))
	})
	t.Run("no buffering", func(t *testing.T) {
		t.Setenv("TAGWIRE_EAGER_LIMIT", "0")
		assert.Equal(t, serial(23, 60), jacobi.Launch(t, 4, "-size", "23", "-steps", "60"))
	})
	workertest.Each(t, workertest.ProcessLanes, func(t *testing.T, lane string) {
		t.Setenv("TAGWIRE_LANES", lane)
		for _, ranks := range []int{1, 2, 3, 4, 6, 9} {
			assert.Equal(t, serial(23, 60), jacobi.Launch(t, ranks, "-size", "23", "-steps", "60"), "%d ranks", ranks)
		}
	})
}
