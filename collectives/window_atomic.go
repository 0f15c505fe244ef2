package collectives

import (
	"cmp"
	"context"
	"reflect"

	"github.com/tagwire/tagwire/collectives/reduce"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/tl/mem"
)

// Replace is an operator for windows alone. It sets an element to the operand, atomically.
var Replace = Op{code: opReplace}

var errAtomicAtNoRank = fault.Newf(ErrInvalid, "NoRank has no element whose value could be returned")

// atomicOps has the update for each operator that is in some operatorSet.
var atomicOps = [...]endpoint.Op{
	opReplace:  endpoint.Replace,
	reduce.Sum: endpoint.Add, reduce.Prod: endpoint.Mul, reduce.Min: endpoint.Min, reduce.Max: endpoint.Max,
	reduce.And: endpoint.And, reduce.Or: endpoint.Or, reduce.Xor: endpoint.Xor,
}

// An operatorSet has a bit for each opCode with which a type can be updated atomically.
type operatorSet uint32

const (
	floatOperators   operatorSet = 1<<opReplace | 1<<reduce.Sum | 1<<reduce.Prod | 1<<reduce.Min | 1<<reduce.Max
	integerOperators             = floatOperators | 1<<reduce.And | 1<<reduce.Or | 1<<reduce.Xor
)

func operatorsFor(elem reflect.Type) operatorSet {
	switch elem.Kind() {
	case reflect.Int, reflect.Int32, reflect.Int64, reflect.Uint, reflect.Uint32, reflect.Uint64:
		return integerOperators
	case reflect.Float32, reflect.Float64:
		return floatOperators
	default:
		return 0
	}
}

func (s operatorSet) has(op Op) bool { return s>>op.code&1 != 0 }

// atomicOp returns the update that applies op to the window's elements.
func (w *Window[T]) atomicOp(op Op) (endpoint.Op, error) {
	switch elem := reflect.TypeFor[T](); {
	case !w.hasRank(0):
		return 0, errNoWindow
	case w.operators.has(op):
		return atomicOps[op.code], nil
	case w.operators == 0:
		return 0, fault.Newf(ErrInvalid, "only integers and floats of 32 or 64 bits are updated atomically, and the window has %v", elem)
	case integerOperators.has(op):
		return 0, fault.Newf(ErrInvalid, "operator %v is for integers, not %v", op, elem)
	case op.code == 0:
		return 0, fault.Newf(ErrInvalid, "the operator is the zero Op: use Sum, Replace and so on")
	}
	return 0, fault.Newf(ErrInvalid, "operator %v is not for windows: use Sum, Prod, Min, Max, BitAnd, BitOr, BitXor or Replace", op)
}

// Accumulate combines operands into the elements of a rank's part, from offset on. It returns when
// Put would. The operator is [Sum], [Prod], [Min], [Max], [BitAnd], [BitOr], [BitXor] or [Replace],
// and T must be an [endpoint.Number].
//
// The update of each element is atomic with all other accumulations and atomic operations, from
// any rank and with any operator. Puts and gets are not atomic.
func (w *Window[T]) Accumulate(ctx context.Context, rank, offset int, op Op, operands []T) error {
	update, err := w.atomicOp(op)
	if err != nil {
		return err
	}
	r, err := w.reach(ctx, "accumulate", rank, offset, len(operands))
	if r == nil {
		return err
	}
	return w.explain(r.Accumulate(ctx, byteLen[T](offset), update, mem.Of(operands)))
}

// IAccumulate starts an Accumulate, for any buffer of T in host memory. It never waits for the other rank.
func (w *Window[T]) IAccumulate(rank, offset int, op Op, operands mem.Buffer) Request {
	update, err := w.atomicOp(op)
	if err != nil {
		return Request{request: endpoint.Completed(err)}
	}
	return w.start("accumulate", rank, windowTransfer{offset, operands, startAccumulation[update]})
}

// startAccumulation has a function for each update, so that IAccumulate allocates no closure.
var startAccumulation = func() (starts [endpoint.Load]startFunc) {
	for update := range endpoint.Load {
		starts[update] = func(r *endpoint.Remote, byteOffset int, operands mem.Buffer) endpoint.Request {
			return r.IAccumulate(byteOffset, update, operands)
		}
	}
	return starts
}()

// FetchAndOp is [Window.Accumulate] for one element. It returns the element's value from before,
// so the update has taken effect and needs no flush.
func FetchAndOp[T endpoint.Number](ctx context.Context, w *Window[T], rank, offset int, op Op, operand T) (T, error) {
	update, err := w.atomicOp(op)
	if err != nil {
		return 0, err
	}
	r, err := w.reach(ctx, "update", rank, offset, 1)
	if r == nil {
		return 0, cmp.Or(err, errAtomicAtNoRank)
	}
	old, err := endpoint.FetchAndOp(ctx, r, byteLen[T](offset), update, operand)
	return old, w.explain(err)
}

// CompareAndSwap replaces an element of a rank's part with value, atomically, if it has the same bits
// as expected. It returns the element's value from before, which is expected if it was replaced.
func CompareAndSwap[T endpoint.Number](ctx context.Context, w *Window[T], rank, offset int, expected, value T) (T, error) {
	r, err := w.reach(ctx, "swap", rank, offset, 1)
	if r == nil {
		return 0, cmp.Or(err, errAtomicAtNoRank)
	}
	old, err := endpoint.CompareAndSwap(ctx, r, byteLen[T](offset), expected, value)
	return old, w.explain(err)
}

// AtomicLoad returns an element of a rank's part. Unlike a Get, it may overlap atomic updates.
func AtomicLoad[T endpoint.Number](ctx context.Context, w *Window[T], rank, offset int) (T, error) {
	r, err := w.reach(ctx, "load", rank, offset, 1)
	if r == nil {
		return 0, cmp.Or(err, errAtomicAtNoRank)
	}
	value, err := endpoint.FetchAndOp[T](ctx, r, byteLen[T](offset), endpoint.Load, 0)
	return value, w.explain(err)
}
