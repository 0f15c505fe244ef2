package kernels

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/tagwire/tagwire/collectives/reduce"
)

// TrialSize is the length of the device memory that a trial needs.
const TrialSize = 6 * slot

// slot is the room for one operand. It takes every pair of edge values, and more.
const slot = 8 << 10

// A Trial checks a kernel against the processor. Its user copies Input to device memory,
// runs the Launches in order, copies the memory back and calls Verify.
type Trial struct {
	// Input has TrialSize bytes.
	Input []byte

	kernel Kernel
	steps  []step
}

// A step is a launch, by offsets into the trial's memory. Division uses dst alone.
type step struct{ dst, a, b, size, divisor int }

// Trial returns a new trial of k.
func (k Kernel) Trial() Trial {
	e := k.typ.Size()
	input := make([]byte, TrialSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(input) // never fails
	edges := edgeValues(k.typ)
	for i := range len(edges) * len(edges) {
		for s := range TrialSize / slot {
			value := [2]uint64{edges[i/len(edges)], edges[i%len(edges)]}[s%2]
			copy(input[s*slot+i*e:], binary.LittleEndian.AppendUint64(nil, value)[:e])
		}
	}
	return Trial{Input: input, kernel: k, steps: []step{
		{dst: 2 * slot, b: slot, size: slot, divisor: 3},                            // vectors
		{dst: 3*slot + e, b: slot, size: slot - 2*e, divisor: 7},                    // elements
		{dst: 4*slot + e, a: 4*slot + e, b: slot + e, size: slot - 2*e, divisor: 1}, // both, in place
		{dst: 5*slot + e, a: e, b: 5*slot + e, size: e, divisor: math.MaxInt32},
	}}
}

// edgeValues returns the encodings where arithmetic most often differs. For floats those
// are the zeros, subnormals, one and its neighbours, the greatest, infinities and NaNs.
func edgeValues(t reduce.Type) []uint64 {
	sign := uint64(1) << (8*t.Size() - 1)
	values := []uint64{0, 1, 2, 3, sign - 1}
	fraction := map[reduce.Type]int{reduce.Float16: 10, reduce.BFloat16: 7, reduce.Float32: 23, reduce.Float64: 52}
	if bits, isFloat := fraction[t]; isFloat {
		normal := uint64(1) << bits
		one, infinity := sign/2-normal, sign-normal
		values = append(values, normal-1, normal, one-normal, one-1, one, one+1, infinity-1, infinity, infinity+1)
	}
	for _, v := range values {
		values = append(values, v|sign)
	}
	return values
}

// Launches returns what to run on the copy of Input at base, which is a multiple of 16.
func (t Trial) Launches(base uint64) ([]Launch, error) {
	launches := make([]Launch, len(t.steps))
	for i, s := range t.steps {
		var err error
		if dst := base + uint64(s.dst); t.kernel.op == 0 {
			launches[i], err = t.kernel.Divide(dst, s.size, s.divisor)
		} else {
			launches[i], err = t.kernel.Reduce(dst, base+uint64(s.a), base+uint64(s.b), s.size)
		}
		if err != nil {
			return nil, err
		}
	}
	return launches, nil
}

// Verify returns an error unless output, of TrialSize bytes, is what the launches should leave.
func (t Trial) Verify(output []byte) error {
	k, want := t.kernel, slices.Clone(t.Input)
	for _, s := range t.steps {
		if dst := want[s.dst:][:s.size]; k.op == 0 {
			_ = reduce.Divide(k.typ, dst, s.divisor) // the type and the divisor are valid
		} else {
			reduce.For(k.op, k.typ)(dst, want[s.a:][:s.size], want[s.b:][:s.size])
		}
	}
	for i, e := 0, k.typ.Size(); i < len(want); i += e {
		if got, want := output[i:i+e], want[i:i+e]; !bytes.Equal(got, want) {
			return fmt.Errorf("kernel %s disagrees with the processor: it left [% x] at byte %d of its trial, not [% x]",
				k.Name(), got, i, want)
		}
	}
	return nil
}
