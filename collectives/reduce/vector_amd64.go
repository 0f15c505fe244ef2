package reduce

import "golang.org/x/sys/cpu"

// vectorSuites returns the suites that this processor can run, fastest first.
func vectorSuites() (found []namedSuite) {
	x := &cpu.X86
	if !x.HasAVX2 || !x.HasF16C {
		return nil
	}
	if x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL {
		found = append(found, namedSuite{"avx512", avx512Suite()})
	}
	return append(found, namedSuite{"avx2", avx2Suite()})
}

// vectorizeDivide speeds up the divider as vectorize does a kernel.
func (m *arithmetic) vectorizeDivide(step int, body divider) {
	tail := m.divide
	m.divide = func(data []byte, n int) {
		whole := len(data) &^ (step - 1)
		body(data[:whole], n)
		tail(data[whole:], n)
	}
}
