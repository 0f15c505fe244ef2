//go:build amd64 || arm64

package reduce

// vectorize speeds up a kernel with a body in assembly, which takes only
// multiples of step bytes, a power of two. The old kernel does the rest.
func (m *arithmetic) vectorize(op Op, step int, body Kernel) {
	tail := m.kernels[op]
	m.kernels[op] = func(dst, a, b []byte) {
		if len(dst) < step {
			tail(dst, a, b)
			return
		}
		// The assembly trusts the lengths, so check them here.
		n := len(dst) &^ (step - 1)
		body(dst[:n], a[:n], b[:n])
		if n < len(dst) {
			tail(dst[n:], a[n:], b[n:])
		}
	}
}
