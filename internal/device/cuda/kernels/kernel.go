package kernels

import (
	_ "embed" // for the PTX
	"fmt"

	"github.com/tagwire/tagwire/collectives/reduce"
)

//go:generate sh generate.sh kernels.ptx

// PTX is the module that has every kernel. The driver wants a zero byte after it.
//
//go:embed kernels.ptx
var PTX string

// A Kernel is one function of the module. Equal values are the same function.
type Kernel struct {
	op  reduce.Op // zero for division
	typ reduce.Type
}

// For returns the kernel that applies op to elements of type t.
func For(op reduce.Op, t reduce.Type) (Kernel, error) {
	switch {
	case reduce.For(op, t) == nil:
		return Kernel{}, fmt.Errorf("there is no %v of %v", op, t)
	case op >= reduce.And:
		t = reduce.Uint8
	case op <= reduce.Prod && t <= reduce.Int64:
		t += reduce.Uint8 - reduce.Int8 // these wrap alike, with or without a sign
	}
	return Kernel{op, t}, nil
}

// ForDivide returns the kernel that divides elements of type t.
func ForDivide(t reduce.Type) (Kernel, error) {
	if t.Size() == 0 {
		return Kernel{}, fmt.Errorf("there is no division of %v", t)
	}
	return Kernel{typ: t}, nil
}

// Name returns the kernel's name in the module.
func (k Kernel) Name() string {
	if k.op == 0 {
		return "divide_" + k.typ.String()
	}
	return k.op.String() + "_" + k.typ.String()
}

// A Launch is one run of a kernel, on a one-dimensional grid with no shared memory.
type Launch struct {
	Blocks, Threads uint32
	Args            [4]uint64
}

const (
	threadsPerBlock = 256
	vectorSize      = 16
	// maxBlocks fills the largest device several times over. Beyond it, threads loop.
	maxBlocks = 8192
)

// Reduce returns the launch of a kernel from [For] that sets the size bytes at dst to
// the combination of those at a and b. dst may be exactly a or b.
func (k Kernel) Reduce(dst, a, b uint64, size int) (Launch, error) {
	return k.launch([4]uint64{dst, a, b, uint64(size)}, dst|a|b)
}

// Divide returns the launch of a kernel from [ForDivide] that divides each element of
// the size bytes at data by n, which is positive.
func (k Kernel) Divide(data uint64, size, n int) (Launch, error) {
	return k.launch([4]uint64{data, data, uint64(n), uint64(size)}, data)
}

// launch refuses a misaligned operand, which would make the context unusable for the whole
// process.
func (k Kernel) launch(args [4]uint64, addressBits uint64) (Launch, error) {
	size := args[3]
	if element := uint64(k.typ.Size()); (addressBits|size)%element != 0 {
		return Launch{}, fmt.Errorf("%s needs addresses and a length that are multiples of %d", k.Name(), element)
	}
	blocks := min(size/(threadsPerBlock*vectorSize)+1, maxBlocks)
	return Launch{Blocks: uint32(blocks), Threads: threadsPerBlock, Args: args}, nil
}
