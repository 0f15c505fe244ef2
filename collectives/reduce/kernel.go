package reduce

import (
	"fmt"
	"reflect"
)

// The program in _asm writes the assembly, here and in package mem.

//go:generate go run -C _asm . -set avx -table ../kernels_amd64.go -out ../kernels_amd64.s
//go:generate go run -C _asm . -set neon -table ../kernels_arm64.go

// A Kernel sets each element of dst to the combination of the elements of a and b at the
// same index. It does not allocate.
//
// Like copy, it stops at the end of the shortest slice, and it leaves a partial element
// there alone. The slices may have any alignment. dst may be a or b, but must not overlap
// them otherwise.
type Kernel func(dst, a, b []byte)

// maxRun is the most bytes that one call of assembly is given, since it cannot be preempted.
const maxRun = 256 << 10

// A divider divides each element of data by n, which is positive.
type divider func(data []byte, n int)

// A suite is one implementation of everything that the package computes.
type suite [typeLimit]arithmetic

// arithmetic holds a suite's functions for one element type.
type arithmetic struct {
	kernels [opLimit]Kernel
	divide  divider
}

type namedSuite struct {
	name  string
	suite *suite
}

var (
	// suites lists the suites that this processor can run, fastest first.
	suites = append(vectorSuites(), namedSuite{"portable", &portable})
	best   = suites[0].suite
)

// For returns the kernel that applies op to elements of type t. It returns nil
// if either is unknown, or if op is bitwise and t is a floating-point type.
func For(op Op, t Type) Kernel {
	if op >= opLimit || t >= typeLimit {
		return nil
	}
	return best[t].kernels[op]
}

// Func is [For] on slices of T instead of bytes. T is an integer or floating-point type,
// or one of the half floats of package mem.
func Func[T any](op Op) (func(dst, a, b []T), error) {
	elem := reflect.TypeFor[T]()
	t, _ := TypeOf(elem)
	kernel := For(op, t)
	if kernel == nil {
		return nil, fmt.Errorf("reduce: operator %v does not apply to %v", op, elem)
	}
	return func(dst, a, b []T) { kernel(bytesOf(dst), bytesOf(a), bytesOf(b)) }, nil
}

// Divide divides each whole element of data by n, which turns a sum into an average.
// Integers are truncated toward zero. n need not fit in the type. Divide fails only if t
// is unknown or n is not positive.
func Divide(t Type, data []byte, n int) error {
	if t.Size() == 0 || n <= 0 {
		return fmt.Errorf("reduce: cannot divide elements of %v by %d", t, n)
	}
	divide := best[t].divide
	for ; len(data) > maxRun; data = data[maxRun:] {
		divide(data[:maxRun], n)
	}
	divide(data, n)
	return nil
}
