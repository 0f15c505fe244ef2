package cudatest

import "math"

// Some results of the driver, for [Machine.Fail].
const (
	InvalidValue = 1
	OutOfMemory  = 2
	MapFailed    = 205
	// Lost is what calls on a lost GPU return: an uncorrectable ECC error.
	Lost         = 214
	NotSupported = 801
	Unknown      = 999
)

// Fail makes the nth call from now of a function, counting from 1 and over all processes, do
// nothing and return result. It replaces the function's earlier fault. The name is as for
// [Machine.Calls].
func (m *Machine) Fail(function string, nth, result int) {
	m.tb.Helper()
	f := m.function(function)
	call := f.calls.Load() + uint64(nth)
	f.fail(call, call, result)
}

// FailAlways makes every call of a function fail, until restore is called.
func (m *Machine) FailAlways(function string, result int) (restore func()) {
	m.tb.Helper()
	f := m.function(function)
	f.fail(0, math.MaxUint64, result)
	return func() { f.failTo.Store(0) }
}

func (f *functionState) fail(from, to uint64, result int) {
	f.failTo.Store(0)
	f.result.Store(uint64(result))
	f.failFrom.Store(from)
	f.failTo.Store(to)
}

// Block makes the next call of a function, in any process, wait until release is called or the
// test ends. Other calls go on meanwhile. The function waiting reports whether that call has begun.
func (m *Machine) Block(function string) (waiting func() bool, release func()) {
	m.tb.Helper()
	const gateOpen, gateShut, gateWaiting = 0, 1, 2
	gate := &m.function(function).gate
	gate.Store(gateShut)
	release = func() { gate.Store(gateOpen) }
	m.tb.Cleanup(release)
	return func() bool { return gate.Load() == gateWaiting }, release
}

// Fill leaves a GPU no room for an allocation or a new context, until empty is called.
func (m *Machine) Fill(gpu int) (empty func()) {
	g := &m.standIn().gpus[gpu]
	g.full.Store(1)
	return func() { g.full.Store(0) }
}

// Lose makes a GPU fail for good. Calls in its context fail, as does queued work that touches it.
func (m *Machine) Lose(gpu int) { m.standIn().gpus[gpu].lost.Store(1) }

// LoseAfter lets so many more copies touch a GPU's memory, and loses it at the next.
func (m *Machine) LoseAfter(gpu, copies int) {
	m.standIn().gpus[gpu].loseAfter.Store(uint64(copies) + 1)
}

// Stall keeps every stream of a GPU, in every process, from starting a copy or a kernel until
// resume is called or the test ends. To hold one stream, see [Library.Hold].
func (m *Machine) Stall(gpu int) (resume func()) {
	g := &m.standIn().gpus[gpu]
	g.stalled.Store(1)
	resume = func() { g.stalled.Store(0) }
	m.tb.Cleanup(resume)
	return resume
}
