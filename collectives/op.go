package collectives

import (
	"errors"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/tagwire/tagwire/collectives/reduce"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/tl/mem"
)

// Number is the element types that the arithmetic operators take.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 |
		~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr |
		~float32 | ~float64 | mem.Float16 | mem.BFloat16
}

// An Op combines elements in a reduction.
type Op struct {
	code opCode
	user *userOp
}

// The built-in operators follow Go's own +, *, min and max: integers wrap and NaN
// spreads. Half floats are combined in float32 and rounded after each step. Avg is
// Sum divided by the number of ranks, truncated for integers; Scan cannot use it.
// The bitwise three are for integers alone.
var (
	Sum    = Op{code: opCode(reduce.Sum)}
	Prod   = Op{code: opCode(reduce.Prod)}
	Min    = Op{code: opCode(reduce.Min)}
	Max    = Op{code: opCode(reduce.Max)}
	Avg    = Op{code: opAvg}
	BitAnd = Op{code: opCode(reduce.And)}
	BitOr  = Op{code: opCode(reduce.Or)}
	BitXor = Op{code: opCode(reduce.Xor)}
)

// A Loc is a value and where it was found, such as a rank or a place in an array.
type Loc[T Number] struct {
	Value T
	Index int
}

// MinLoc and MaxLoc take elements of type [Loc], and keep the one with the least or the
// greatest Value. Of equal values, -0 and +0 included, they keep the one with the lowest
// Index. NaN beats every number in both, so the result says where the first NaN is.
var (
	MinLoc = Op{code: opMinLoc}
	MaxLoc = Op{code: opMaxLoc}
)

// An opCode is a reduce.Op or one of these. It goes on the wire, in the signature.
type opCode uint8

const (
	opAvg opCode = iota + 8
	opUserCommutative
	opUserOrdered
	opMinLoc
	opMaxLoc
)

func (code opCode) String() string {
	switch code {
	case opAvg:
		return "avg"
	case opUserCommutative:
		return "a user's commutative operator"
	case opUserOrdered:
		return "a user's non-commutative operator"
	case opMinLoc:
		return "minloc"
	case opMaxLoc:
		return "maxloc"
	}
	return reduce.Op(code).String()
}

type userOp struct {
	name   string
	hash   uint64
	elem   reflect.Type
	kernel reduce.Kernel
}

// NewOp returns an operator that calls combine, which sets each dst[i] to a[i]
// combined with b[i]. It must be associative. Unless it is commutative, a comes
// from lower ranks than b. Ranks use the name to check that they agree.
//
// T is any type without pointers, so values that belong together go in a struct or an
// array. combine is given parts of buffers, of one length and of whole elements; dst may
// be a or b. It runs on any goroutine, one at a time on each rank and under a lock, so it must be
// quick, keep none of its arguments, and not use the communicator. If it panics, the process
// crashes without running deferred calls.
func NewOp[T any](name string, commutative bool, combine func(dst, a, b []T)) Op {
	op := Op{code: opUserOrdered, user: &userOp{name: name, hash: hash(name), elem: reflect.TypeFor[T]()}}
	if commutative {
		op.code = opUserCommutative
	}
	if combine != nil {
		op.user.kernel = func(dst, a, b []byte) { combine(elements[T](dst), elements[T](a), elements[T](b)) }
	}
	return op
}

// oneAtATime returns a kernel that calls a user's under operatorMu. Receives reduce under the
// worker's lock and local steps under the job's, so neither lock keeps the two apart.
func (j *job) oneAtATime(kernel reduce.Kernel) reduce.Kernel {
	return func(dst, a, b []byte) {
		j.operatorMu.Lock()
		defer j.operatorMu.Unlock()
		defer fault.CrashOnPanic("a function given to collectives.NewOp")
		kernel(dst, a, b)
	}
}

// elements views b as elements. It may be misaligned for them, having come in a
// stream; the processors that we run on allow that.
func elements[T any](b []byte) []T {
	var zero T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/max(int(unsafe.Sizeof(zero)), 1))
}

// String returns the operator's name.
func (op Op) String() string {
	if op.user != nil {
		return op.user.name
	}
	return op.code.String()
}

// needsCPU reports whether a GPU has no kernel for op.
func (op Op) needsCPU() bool { return op.code > opAvg }

// builtIn returns what combines elements for an operator on numbers that is not a user's.
func (op Op) builtIn() reduce.Op {
	if op.code == opAvg {
		return reduce.Sum
	}
	return reduce.Op(op.code)
}

// kernel returns what applies op to elements of a type.
func (op Op) kernel(elem reflect.Type) (reduce.Kernel, error) {
	t, numeric := reduce.TypeOf(elem)
	switch {
	case op.code == 0:
		return nil, errors.New("the operator is the zero Op: use Sum, Max and so on, or NewOp")
	case op.user != nil && op.user.elem != elem:
		return nil, fmt.Errorf("operator %q is for %v, not %v", op, op.user.elem, elem)
	case op.user != nil && op.user.kernel == nil:
		return nil, fmt.Errorf("operator %q was made with a nil function", op)
	case op.user != nil:
		return op.user.kernel, nil
	case op.code == opMinLoc || op.code == opMaxLoc:
		return op.locKernel(elem)
	case !numeric:
		return nil, fmt.Errorf("operator %v is for numbers, not %v: make one for that type with NewOp", op, elem)
	}
	if kernel := reduce.For(op.builtIn(), t); kernel != nil {
		return kernel, nil
	}
	return nil, fmt.Errorf("operator %v is for integers, not %v", op, elem)
}

func (op Op) locKernel(elem reflect.Type) (reduce.Kernel, error) {
	least, greatest, ok := locKernelsFor(elem)
	switch {
	case !ok:
		return nil, fmt.Errorf("operator %v is for elements of type collectives.Loc, not %v", op, elem)
	case op.code == opMinLoc:
		return least, nil
	}
	return greatest, nil
}
