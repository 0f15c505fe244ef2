package cudatest

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/testenv"
)

// Results that only these tests expect.
const (
	notInitialized  = 3
	noDevice        = 100
	invalidDevice   = 101
	invalidContext  = 201
	peerUnsupported = 217
	invalidPTX      = 218
	invalidHandle   = 400
	notFound        = 500
	notReady        = 600
	illegalAddress  = 700
	peerEnabled     = 704
)

// two is a machine for tests of the stand-in itself, which Any would take to a real driver.
var two = Topology{Name: "two", GPUs: 2, Capability: 80}.linked(1, [][2]int{{0, 1}})

func resultOf(err error) int {
	if f, ok := errors.AsType[failure](err); ok {
		return f.result
	}
	if err != nil {
		panic(err)
	}
	return 0
}

// try is do for a call that may fail.
func (l *Library) try(function string, args ...uintptr) (result int) {
	l.within(func() { result = resultOf(call(function, args...)) })
	return result
}

// tryOut is out for a call that may fail.
func (l *Library) tryOut(function string, args ...uintptr) (result int) {
	withAddress(make([]byte, 64), func(out uintptr) { result = l.try(function, append([]uintptr{out}, args...)...) })
	return result
}

func (m *Machine) violated(words string) {
	m.tb.Helper()
	violations := m.Violations()
	require.Len(m.tb, violations, 1)
	assert.Contains(m.tb, violations[0], words)
}

func TestAViolationOrAFailureFailsTheTest(t *testing.T) {
	const variable = "TWTEST_MISDEED"
	switch os.Getenv(variable) {
	case "the thread has no context":
		Run(t, two, func(*Machine) {
			NewLibrary(t, 0)
			_, _ = ask("cuMemAlloc_v2", 1)
		})
		return
	case "it went wrong":
		Run(t, two, func(*Machine) { t.Error("it went wrong") })
		return
	}
	New(t, two)
	for _, misdeed := range []string{"the thread has no context", "it went wrong"} {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), variable+"="+misdeed)
		output, err := cmd.CombinedOutput()
		require.Error(t, err)
		assert.Contains(t, string(output), misdeed)
	}
}

func TestAContextBelongsToAThread(t *testing.T) {
	Run(t, two, func(m *Machine) {
		_, err := ask("cuDeviceGetCount")
		assert.Equal(t, notInitialized, resultOf(err))
		a, b := NewLibrary(t, 0), NewLibrary(t, 1)
		a.within(func() {
			elsewhere := make(chan error)
			go func() {
				runtime.LockOSThread()
				_, err := ask("cuMemAlloc_v2", 1)
				elsewhere <- err
			}()
			assert.Equal(t, invalidContext, resultOf(<-elsewhere))
		})
		m.violated("no context")

		assert.Equal(t, invalidHandle, b.try("cuMemsetD8Async", a.Alloc(1), 0, 1, a.NewStream()))
		m.violated("another context")
		assert.Equal(t, invalidHandle, b.try("cuEventRecord", a.out("cuEventCreate", 0), b.NewStream()))
		m.violated("different contexts")
	})
}

func TestVisibleDevices(t *testing.T) {
	Run(t, DGX1, func(m *Machine) {
		lister := testenv.NewRole(t, "lister", func(tb testing.TB, parent *testenv.Pipe) {
			uuids := [][16]byte{}
			if result := resultOf(call("cuInit", 0)); result != noDevice {
				for i := range NewLibrary(tb, 0).out("cuDeviceGetCount") {
					var uuid [16]byte
					withAddress(uuid[:], func(out uintptr) { require.NoError(tb, call("cuDeviceGetUuid_v2", out, i)) })
					uuids = append(uuids, uuid)
				}
			}
			parent.Tell(uuids)
		})
		for _, c := range []struct {
			env  []string
			want []int
		}{
			{nil, []int{0, 1, 2, 3, 4, 5, 6, 7}},
			{[]string{m.Visible(5, 2)}, []int{5, 2}},
			{[]string{m.Visible(1, 9, 2)}, []int{1}},
			{[]string{m.Visible()}, nil},
			{[]string{"CUDA_VISIBLE_DEVICES=" + m.Name(6)[:12]}, []int{6}},
			{[]string{m.Visible(0, 7), "CUDA_DEVICE_ORDER=PCI_BUS_ID"}, []int{1, 0}},
		} {
			want := [][16]byte{}
			for _, gpu := range c.want {
				want = append(want, m.UUID(gpu))
			}
			assert.Equal(t, want, testenv.Hear[[][16]byte](lister.Start(c.env...).Pipe), c.env)
		}
	})
}

func TestFailingACall(t *testing.T) {
	Run(t, two, func(m *Machine) {
		l := NewLibrary(t, 0)
		l.Alloc(1)
		m.Fail("cuMemAlloc", 2, Unknown)
		for _, want := range []int{0, Unknown, 0} {
			assert.Equal(t, want, l.tryOut("cuMemAlloc_v2", 1))
		}
		restore := m.FailAlways("cuMemAlloc", MapFailed)
		assert.Equal(t, MapFailed, l.tryOut("cuMemAlloc_v2", 1))
		restore()
		assert.Zero(t, l.tryOut("cuMemAlloc_v2", 1))
		assert.Equal(t, 6, m.Calls("cuMemAlloc"))
		assert.Equal(t, Objects{Contexts: 1, Allocations: 4, DeviceBytes: 4}, m.Live())

		assert.True(t, implemented("cuDeviceGetUuid"))
		assert.False(t, implemented("cuMemAlloc_v2"))
		assert.False(t, implemented("cuMemAloc"))
	})
}

func TestAFullGPU(t *testing.T) {
	Run(t, two, func(m *Machine) {
		l := NewLibrary(t, 0)
		empty := m.Fill(0)
		m.Fill(1)
		assert.Equal(t, OutOfMemory, l.tryOut("cuMemAlloc_v2", 1))
		assert.Equal(t, OutOfMemory, l.tryOut("cuDevicePrimaryCtxRetain", 1))
		empty()
		assert.Zero(t, l.tryOut("cuMemAlloc_v2", 1))
	})
}

func TestALostGPU(t *testing.T) {
	Run(t, two, func(m *Machine) {
		a, b := NewLibrary(t, 0), NewLibrary(t, 1)
		near, far, stream := a.Alloc(1), b.Alloc(1), a.NewStream()
		m.LoseAfter(1, 1)
		for _, want := range []int{0, Lost} {
			a.do("cuMemcpyDtoDAsync_v2", near, far, 1, stream)
			assert.Equal(t, want, a.try("cuStreamSynchronize", stream))
		}
		assert.Equal(t, Lost, b.tryOut("cuMemAlloc_v2", 1))

		held := a.NewStream()
		a.Hold(held)
		m.Lose(0)
		assert.Equal(t, Lost, a.try("cuStreamSynchronize", held))
	})
}

func TestUnlinkedPairs(t *testing.T) {
	assert.Len(t, DGX1.Unlinked(), 12)
	assert.Equal(t, [][2]int{{0, 2}, {0, 3}, {1, 2}, {1, 3}}, Bridged.Unlinked())
	assert.Empty(t, DGXA100.Unlinked())
}
