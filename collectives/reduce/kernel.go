package reduce

//go:generate go run -C _asm . -set avx -table ../kernels_amd64.go -out ../kernels_amd64.s
//go:generate go run -C _asm . -set neon -table ../kernels_arm64.go

// A Kernel sets each element of dst to the combination of those of a and b. It
// does not allocate.
//
// The three slices have the same length, a whole number of elements, and any
// alignment. dst may be exactly a or b, but must not overlap them otherwise. A
// kernel cannot be preempted, so give it at most 256 KiB a call.
type Kernel func(dst, a, b []byte)

// A divider divides each element of data by n, which is positive.
type divider func(data []byte, n int)

// A suite is one implementation of everything that the package computes.
type suite [typeLimit]arithmetic

// arithmetic is what a suite can do with one type.
type arithmetic struct {
	kernels [opLimit]Kernel
	divide  divider
}

type namedSuite struct {
	name  string
	suite *suite
}

var (
	// suites has those that this processor can run, fastest first.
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

// Divide divides each element of data by n, which turns a sum into an average.
// Integers are truncated toward zero. The type must be known and n positive, but
// n need not fit in the type. Unlike a Kernel, Divide takes data of any size.
func Divide(t Type, data []byte, n int) {
	const chunk = 256 << 10
	divide := best[t].divide
	for ; len(data) > chunk; data = data[chunk:] {
		divide(data[:chunk], n)
	}
	divide(data, n)
}
