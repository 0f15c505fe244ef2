package rma

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBoundsSayWhatIsWrong(t *testing.T) {
	writable, readOnly, odd := Bounds{16, true, 0}, Bounds{16, false, 0}, Bounds{16, true, 4}
	for _, c := range []struct {
		bounds    Bounds
		offset, n int
		update    Update
		want      string
	}{
		{writable, 0, 16, Write, ""},
		{writable, 16, 0, Write, ""},
		{writable, 17, 0, Write, "out of range"},
		{writable, 1, 16, Read, "out of range"},
		{writable, -1, 1, Read, "out of range"},
		{writable, 1, -1, Read, "out of range"},
		{writable, math.MaxInt, math.MaxInt, Read, "out of range"},
		{readOnly, 8, 8, UpdateOf(Load, Float64), ""},
		{readOnly, 8, 8, UpdateOf(CompareAndSwap, Uint64), "read-only"},
		{writable, 4, 8, Increment, "multiples of 8"},
		{writable, 0, 12, Increment, "multiples of 8"},
		{odd, 4, 4, UpdateOf(Add, Int32), ""},
		{odd, 4, 8, Increment, "does not start on a multiple of 8"},
		{writable, 0, 4, UpdateOf(Or, Float32), "Or is not defined for float32"},
		{writable, 0, 8, UpdateOf(NoOp, Float64+1), "(unknown) is not defined for type 7"},
	} {
		err := c.bounds.Check(c.offset, c.n, c.update)
		if c.want == "" {
			assert.NoError(t, err, "%+v", c)
		} else {
			assert.ErrorContains(t, err, c.want, "%+v", c)
		}
	}
}

func TestOnlyDefinedUpdatesAreAllowed(t *testing.T) {
	bounds := Bounds{8, true, 0}
	for i := range 256 {
		u := Update(i)
		op, bitwise := u.Op(), u.Op() == And || u.Op() == Or || u.Op() == Xor
		want := u == Read || u == Write ||
			op < NoOp && u.Type() >= Uint32 && u.Type() <= Float64 && (u.Type() < Float32 || !bitwise)
		require.Equal(t, want, bounds.Allows(0, 8, u), "%v of %v", op, u.Type())
	}
}
