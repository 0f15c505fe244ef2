package mem_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tagwire/tagwire/tl/mem"
)

// drawBuffer cuts a buffer of any shape from memory[*used:], and returns it with
// the index in memory of each of its bytes.
func drawBuffer(t *rapid.T, memory []byte, used *int, depth int) (mem.Buffer, []int) {
	var indexes []int
	if depth > 0 && rapid.Bool().Draw(t, "concat") {
		parts := make([]mem.Buffer, rapid.IntRange(0, 4).Draw(t, "parts"))
		for i := range parts {
			part, more := drawBuffer(t, memory, used, depth-1)
			parts[i], indexes = part, append(indexes, more...)
		}
		return mem.Concat(parts...), indexes
	}
	count, block := rapid.IntRange(0, 6).Draw(t, "count"), rapid.IntRange(0, 18).Draw(t, "block")
	stride := block + rapid.IntRange(0, 3).Draw(t, "gap")
	start := *used
	for i := range count * block {
		indexes = append(indexes, start+i/block*stride+i%block)
		*used = indexes[i] + 1
	}
	return mem.Strided(memory[start:*used:*used], count, block, stride), indexes
}

func TestCopyAgainstModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		memory, used := make([]byte, 4096), 0
		for i := range memory {
			memory[i] = byte(i % 127)
		}
		b, indexes := drawBuffer(t, memory, &used, 2)
		require.NoError(t, b.Err())
		require.Equal(t, len(indexes), b.Len())

		for offset := -1; offset <= b.Len()+1; offset++ {
			size := rapid.IntRange(0, b.Len()+2).Draw(t, "size")
			var touched []int
			if offset >= 0 && offset < b.Len() {
				touched = indexes[offset:min(offset+size, b.Len())]
			}

			flat, want := bytes.Repeat([]byte{0xff}, size), bytes.Repeat([]byte{0xff}, size)
			for i, at := range touched {
				want[i] = memory[at]
			}
			require.Equal(t, len(touched), b.CopyOut(flat, offset))
			require.Equal(t, want, flat)

			want = bytes.Clone(memory)
			for i, at := range touched {
				flat[i] ^= 0x80
				want[at] = flat[i]
			}
			require.Equal(t, len(touched), b.CopyIn(flat, offset))
			require.Equal(t, want, memory)
		}
	})
}

func TestStridedCountsElements(t *testing.T) {
	matrix := []float64{1, 2, 3, 4, 5, 6, 7, 8, 9}
	column := make([]float64, 3)
	flat, _ := mem.Of(column).Bytes()
	assert.Equal(t, 24, mem.Strided(matrix[2:], 3, 1, 3).CopyOut(flat, 0))
	assert.Equal(t, []float64{3, 6, 9}, column)
	assert.Equal(t, 24, mem.Strided(matrix, 3, 1, 3).CopyIn(flat, 0))
	assert.Equal(t, []float64{3, 2, 3, 6, 5, 6, 9, 8, 9}, matrix)
}

// Each block length has its own loop, or shares one with its neighbours.
func TestEveryBlockLength(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count, gap := rapid.IntRange(2, 14).Draw(t, "count"), rapid.IntRange(1, 40).Draw(t, "gap")
		skipped, cut := rapid.IntRange(0, 300).Draw(t, "skipped"), rapid.IntRange(0, 300).Draw(t, "cut")
		for block := 1; block <= 130; block++ {
			stride := block + gap
			memory := make([]byte, (count-1)*stride+block)
			for i := range memory {
				memory[i] = byte(i % 127)
			}
			b := mem.Strided(memory, count, block, stride)
			offset := skipped % (block + 1)
			n := b.Len() - offset - cut%(block+1)

			flat := bytes.Repeat([]byte{0xff}, n+1) // the last byte must stay as it is
			wantFlat, wantMemory := bytes.Clone(flat), bytes.Clone(memory)
			for i := range n {
				at := (offset+i)/block*stride + (offset+i)%block
				wantFlat[i] = memory[at]
				wantMemory[at] ^= 0x80
			}
			require.Equal(t, n, b.CopyOut(flat[:n], offset))
			require.Equal(t, wantFlat, flat, "blocks of %d", block)
			for i := range flat {
				flat[i] ^= 0x80
			}
			require.Equal(t, n, b.CopyIn(flat[:n], offset))
			require.Equal(t, wantMemory, memory, "blocks of %d", block)
		}
	})
}

// The blocks are an eighth of 256 KiB.
func BenchmarkCopyStrided(b *testing.B) {
	for _, block := range []int{1, 4, 8, 12, 32, 48, 512} {
		memory := bytes.Repeat([]byte{1}, 256<<10)
		buf := mem.Strided(memory, len(memory)/(8*block), block, 8*block)
		flat := make([]byte, buf.Len())
		run := func(name string, move func([]byte, int) int) {
			b.Run(fmt.Sprintf("block=%d/%s", block, name), func(b *testing.B) {
				b.SetBytes(int64(len(flat)))
				for b.Loop() {
					move(flat, 0)
				}
			})
		}
		run("out", buf.CopyOut)
		run("in", buf.CopyIn)
	}
}
