package mem_test

import (
	"math"
	"reflect"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/tl/mem"
)

type particle struct {
	Position [3]float32
	ID       int32
}

func TestZeroBuffer(t *testing.T) {
	var b mem.Buffer
	require.NoError(t, b.Err())
	assert.Zero(t, b.Len())
	assert.Zero(t, b.Count())
	assert.Equal(t, reflect.TypeFor[byte](), b.Elem())
	view, ok := b.Bytes()
	assert.True(t, ok)
	assert.Empty(t, view)
	assert.Zero(t, b.CopyOut(make([]byte, 1), 0))
}

func TestBufferFitsInRegisters(t *testing.T) {
	assert.LessOrEqual(t, unsafe.Sizeof(mem.Buffer{}), uintptr(32))
}

func checkOf[T any](t *testing.T) {
	t.Helper()
	s, elem := make([]T, 3, 5), reflect.TypeFor[T]()
	b := mem.Of(s)
	require.NoError(t, b.Err(), elem)
	assert.Equal(t, elem, b.Elem())
	assert.Equal(t, 3, b.Count(), elem)
	assert.Equal(t, 3*int(elem.Size()), b.Len(), elem)
	view, ok := b.Bytes()
	require.True(t, ok, elem)
	assert.Equal(t, b.Len(), cap(view), elem)
	assert.Equal(t, unsafe.Pointer(&s[0]), unsafe.Pointer(&view[0]), elem)
}

func TestOf(t *testing.T) {
	type celsius float64
	type incomparable struct {
		_ [0]func()
		N int
	}
	for _, check := range []func(*testing.T){
		checkOf[bool], checkOf[int], checkOf[int8], checkOf[int16], checkOf[int32], checkOf[int64],
		checkOf[uint], checkOf[uint8], checkOf[uint16], checkOf[uint32], checkOf[uint64], checkOf[uintptr],
		checkOf[mem.Float16], checkOf[mem.BFloat16], checkOf[float32], checkOf[float64],
		checkOf[complex64], checkOf[complex128],
		checkOf[celsius], checkOf[particle], checkOf[[7]byte], checkOf[incomparable],
	} {
		check(t)
	}
}

func TestElementsThatTakeNoSpace(t *testing.T) {
	s := make([]struct{}, 9)
	for _, b := range []mem.Buffer{mem.Of(s), mem.Strided(s, 3, 1, 2), mem.Concat(mem.Of(s), mem.Of(s))} {
		require.NoError(t, b.Err())
		assert.Zero(t, b.Len())
		assert.Zero(t, b.Count())
	}
}

func assertInvalid(t *testing.T, b mem.Buffer, want string) {
	t.Helper()
	assert.ErrorContains(t, b.Err(), want)
	assert.Zero(t, b.Len())
	assert.Zero(t, b.Count())
	_, ok := b.Bytes()
	assert.False(t, ok)
	assert.Zero(t, b.CopyIn([]byte{1}, 0))
}

func TestPointersAreRefused(t *testing.T) {
	type cell struct {
		N    int
		Name string
	}
	type grid struct{ Cells [2]cell }
	assertInvalid(t, mem.Of([]grid(nil)), "type mem_test.grid holds a pointer in .Cells[0].Name, of type string")
	assertInvalid(t, mem.Strided(make([]cell, 4), 2, 1, 2), "mem_test.cell holds a pointer in .Name")
	for _, b := range []mem.Buffer{
		mem.Of([]*int{nil}), mem.Of([]string{""}), mem.Of([][]byte{nil}), mem.Of([]any{1}),
		mem.Of([]map[int]int{nil}), mem.Of([]chan int{nil}), mem.Of([]func(){nil}), mem.Of([]unsafe.Pointer{nil}),
	} {
		assertInvalid(t, b, "element type "+b.Elem().String()+" holds a pointer")
	}
}

func TestStridedRefusesBadBlocks(t *testing.T) {
	s := make([]int32, 10)
	for _, c := range []struct {
		count, block, stride int
		want                 string
	}{
		{-1, 1, 1, "negative"},
		{1, -1, 1, "negative"},
		{2, 1, -1, "negative"},
		{2, 3, 2, "overlap"},
		{2, 1, 0, "overlap"},
		{1, 11, 0, "past the end"},
		{3, 3, 4, "count 3, block 3 and stride 4 over 10 elements: the blocks run past the end"},
		{math.MaxInt, 1, 2, "past the end"},
		{3, 1, math.MaxInt, "past the end"},
		{5, 1, math.MaxInt/2 + 1, "past the end"}, // the extent wraps to 1
	} {
		assertInvalid(t, mem.Strided(s, c.count, c.block, c.stride), c.want)
	}
}

func TestContiguity(t *testing.T) {
	s := make([]int32, 10)
	for name, c := range map[string]struct {
		b          mem.Buffer
		count      int
		contiguous bool
	}{
		"gaps":           {mem.Strided(s, 3, 2, 4), 6, false},
		"touching":       {mem.Strided(s, 3, 3, 3), 9, true},
		"one block":      {mem.Strided(s, 1, 4, 0), 4, true},
		"no blocks":      {mem.Strided(s, 0, 99, 1), 0, true},
		"empty blocks":   {mem.Strided(s, 99, 0, 99), 0, true},
		"no parts":       {mem.Concat(), 0, true},
		"empty parts":    {mem.Concat(mem.Of(s[:0]), mem.Of(s[:0])), 0, true},
		"one full part":  {mem.Concat(mem.Of(s[:0]), mem.Of(s)), 10, true},
		"two full parts": {mem.Concat(mem.Of(s[5:]), mem.Of(s[:2])), 7, false},
	} {
		require.NoError(t, c.b.Err(), name)
		assert.Equal(t, c.count, c.b.Count(), name)
		_, ok := c.b.Bytes()
		assert.Equal(t, c.contiguous, ok, name)
	}
}

func TestConcat(t *testing.T) {
	ints, floats := mem.Of([]int32{1, 2}), mem.Of([]float32{3})
	assert.Equal(t, reflect.TypeFor[int32](), mem.Concat(ints, mem.Concat(ints, ints)).Elem())

	mixed := mem.Concat(ints, floats, ints)
	assert.Equal(t, reflect.TypeFor[byte](), mixed.Elem())
	assert.Equal(t, 20, mixed.Count())
	assert.Equal(t, reflect.TypeFor[byte](), mem.Concat(ints, mem.Of([]float32{})).Elem())

	bad := mem.Of([]string{"x"})
	assertInvalid(t, mem.Concat(ints, bad), "in part 1 of a Concat")
	assert.ErrorIs(t, mem.Concat(ints, bad).Err(), bad.Err())

	huge := ints
	for range 64 {
		huge = mem.Concat(huge, huge)
	}
	assertInvalid(t, huge, "overflows")
}

func TestConcatKeepsItsOwnList(t *testing.T) {
	parts := []mem.Buffer{mem.Of([]byte("ab")), mem.Of([]byte("cd"))}
	b := mem.Concat(parts...)
	clear(parts)
	got := make([]byte, 4)
	b.CopyOut(got, 0)
	assert.Equal(t, "abcd", string(got))
}

var sink mem.Buffer

func TestViewsDoNotAllocate(t *testing.T) {
	floats, particles, flat := make([]float64, 64), make([]particle, 8), make([]byte, 100)
	joined := mem.Concat(mem.Strided(floats, 8, 1, 8), mem.Of(particles))
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		sink = mem.Of(floats)
		sink = mem.Of(particles)
		sink = mem.Strided(floats, 8, 2, 8)
		joined.CopyOut(flat, 3)
		joined.CopyIn(flat, 3)
	}))
}

func TestConcatAllocatesOnce(t *testing.T) {
	floats := make([]float64, 64)
	assert.EqualValues(t, 1, testing.AllocsPerRun(100, func() {
		sink = mem.Concat(mem.Of(floats), mem.Strided(floats, 8, 1, 8), mem.Of(floats))
	}))
}

func TestPartListServesOneMessageAfterAnother(t *testing.T) {
	var list mem.PartList
	ab, cd, got := mem.Of([]byte("ab")), mem.Of([]byte("cd")), make([]byte, 8)
	read := func(b mem.Buffer) string { return string(got[:b.CopyOut(got, 1)]) }
	assert.Equal(t, "bcd", read(list.Concat(ab, cd)))
	assert.Equal(t, "dabcd", read(list.Concat(cd, ab, cd)))
	assert.Equal(t, "dab", read(list.Concat(cd, ab)))
	assert.Zero(t, testing.AllocsPerRun(100, func() { sink = list.Concat(ab, cd, ab) }))
}

func BenchmarkStrided(b *testing.B) {
	s := make([]float32, 64)
	for range b.N {
		sink = mem.Strided(s, 8, 1, 8)
	}
}

func benchmarkOf[T any](b *testing.B) {
	s := make([]T, 8)
	for range b.N {
		sink = mem.Of(s)
	}
}

func BenchmarkOf(b *testing.B) {
	b.Run("byte", benchmarkOf[byte])
	b.Run("float64", benchmarkOf[float64])
	b.Run("struct", benchmarkOf[particle])
}
