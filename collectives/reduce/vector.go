//go:build amd64 || arm64

package reduce

// vectorize speeds up the kernel for op with a body in assembly. The body takes only
// multiples of step bytes, a power of two, so the portable kernel does the remainder.
func (m *arithmetic) vectorize(op Op, step int, body Kernel) {
	tail := m.kernels[op]
	m.kernels[op] = func(dst, a, b []byte) {
		// The assembly trusts the lengths that it is given.
		for left := min(len(dst), len(a), len(b)); left >= step; {
			n := min(left, maxRun) &^ (step - 1)
			body(dst[:n], a[:n], b[:n])
			if n == left {
				return
			}
			dst, a, b, left = dst[n:], a[n:], b[n:], left-n
		}
		tail(dst, a, b)
	}
}
