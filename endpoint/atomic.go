package endpoint

import (
	"context"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/tagwire/tagwire/internal/rma"
	"github.com/tagwire/tagwire/tl/mem"
)

// An Op is an atomic update of a number in a region, by an operand.
//
// The updates of one number are atomic together, whichever peers and lanes they come from. So are
// the owner's own, if it uses package sync/atomic. Puts and gets are not atomic. The number's offset
// must be a multiple of its size.
type Op uint8

// The updates. Integers wrap, and NaN spreads, as in Go.
const (
	Replace Op = iota // the number becomes the operand
	Add
	Mul
	Min
	Max
	And // And, Or and Xor are for integers
	Or
	Xor
	Load // the number stays as it is, which a read-only region allows
)

func (op Op) String() string { return op.internal().String() }

func (op Op) internal() rma.Op {
	if op > Load {
		return rma.NoOp
	}
	return rma.Op(op)
}

// A Number is a type that can be updated atomically: an integer or a float of 32 or 64 bits.
type Number interface {
	~int | ~int32 | ~int64 | ~uint | ~uint32 | ~uint64 | ~float32 | ~float64
}

// FetchAdd adds delta atomically to the uint64 at offset, and returns the value from before.
// [FetchAndOp] has the other updates and types.
func (r *Remote) FetchAdd(ctx context.Context, offset int, delta uint64) (uint64, error) {
	return r.handle.Apply(ctx, offset, rma.Increment, delta, 0)
}

// FetchAndOp updates the number at offset atomically, and returns its value from before.
func FetchAndOp[T Number](ctx context.Context, r *Remote, offset int, op Op, operand T) (T, error) {
	return apply(ctx, r, offset, op.internal(), operand, 0)
}

// CompareAndSwap replaces the number at offset with value, if it has the same bits as expected.
// It returns the number's value from before, which is expected if it was replaced.
func CompareAndSwap[T Number](ctx context.Context, r *Remote, offset int, expected, value T) (T, error) {
	return apply(ctx, r, offset, rma.CompareAndSwap, value, expected)
}

func apply[T Number](ctx context.Context, r *Remote, offset int, op rma.Op, operand, expected T) (T, error) {
	u := rma.UpdateOf(op, rma.TypeOf(reflect.TypeFor[T]().Kind()))
	old, err := r.handle.Apply(ctx, offset, u, bitsOf(operand), bitsOf(expected))
	if unsafe.Sizeof(operand) == 4 {
		return *(*T)(unsafe.Pointer(new(uint32(old)))), err
	}
	return *(*T)(unsafe.Pointer(&old)), err
}

func bitsOf[T Number](value T) uint64 {
	if unsafe.Sizeof(value) == 4 {
		return uint64(*(*uint32)(unsafe.Pointer(&value)))
	}
	return *(*uint64)(unsafe.Pointer(&value))
}

// Accumulate updates the numbers that start at offset, each atomically, with the elements of
// operands. Those must be of a type that is a [Number]. It returns when [Remote.Put] would.
func (r *Remote) Accumulate(ctx context.Context, offset int, op Op, operands mem.Buffer) error {
	u, err := accumulation(op, operands)
	if err != nil {
		return err
	}
	return r.handle.Put(ctx, offset, operands, u)
}

// IAccumulate starts an Accumulate. It never waits for the peer.
func (r *Remote) IAccumulate(offset int, op Op, operands mem.Buffer) Request {
	u, err := accumulation(op, operands)
	if err != nil {
		return Completed(err)
	}
	return Request{r.handle.Start(offset, operands, u)}
}

func accumulation(op Op, operands mem.Buffer) (rma.Update, error) {
	t := rma.TypeOf(operands.Elem().Kind())
	switch {
	case operands.Err() != nil:
		return 0, operands.Err()
	case t == rma.Bytes:
		return 0, fmt.Errorf("cannot accumulate elements of %v: only integers and floats of 32 or 64 bits are updated atomically", operands.Elem())
	case op >= Load:
		return 0, fmt.Errorf("cannot accumulate with the operator %v", op)
	}
	return rma.UpdateOf(op.internal(), t), nil
}
