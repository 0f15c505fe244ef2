package cudatest

import (
	"encoding/binary"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Attributes of a pointer.
const (
	bufferID   = 7
	exportable = 10
)

func TestEachKindOfMemory(t *testing.T) {
	Run(t, Any, func(*Machine) {
		l := NewLibrary(t, 0)
		for i, alloc := range []func(int) uintptr{l.Alloc, l.AllocManaged, l.AllocPool} {
			address := alloc(5)
			l.Write(address, []byte("hello"))
			l.Set(0, address, 1, 'j')
			assert.Equal(t, "jello", string(l.Read(address, 5)))
			assert.Equal(t, i == 0, l.out("cuPointerGetAttribute", exportable, address) == 1, i)
			assert.Equal(t, i == 0, l.tryOut("cuIpcGetMemHandle", address) == 0, i)
		}
	})
}

func TestTheHostFaultsOnDeviceMemory(t *testing.T) {
	Run(t, two, func(*Machine) {
		l := NewLibrary(t, 0)
		debug.SetPanicOnFault(true)
		ordinary, managed := l.Alloc(4), l.AllocManaged(4)
		assert.Panics(t, func() { store(ordinary, 1) })
		assert.NotPanics(t, func() { store(managed, 1) })
	})
}

func TestAnAddressIsReusedWithANewID(t *testing.T) {
	Run(t, two, func(*Machine) {
		l := NewLibrary(t, 0)
		const block = 2 << 20
		assert.Equal(t, l.Alloc(1)/block, l.Alloc(1000)/block)
		for _, n := range []int{8, 3 << 20} {
			address := l.Alloc(n)
			id := l.out("cuPointerGetAttribute", bufferID, address)
			l.Write(address, []byte{0})
			l.Free(address)
			require.Equal(t, address, l.Alloc(n))
			assert.NotEqual(t, id, l.out("cuPointerGetAttribute", bufferID, address))
			assert.NotZero(t, l.Read(address, 1)[0])
		}
	})
}

func TestBadAddresses(t *testing.T) {
	Run(t, two, func(m *Machine) {
		l := NewLibrary(t, 0)
		a, b := l.Alloc(8), l.Alloc(8)
		assert.Equal(t, InvalidValue, l.try("cuMemcpyDtoD_v2", a+1, b, 8))
		m.violated("overrun")
		assert.Equal(t, InvalidValue, l.try("cuMemcpyDtoD_v2", a+1, a, 4))
		m.violated("overlap")
		assert.Equal(t, InvalidValue, l.try("cuMemcpyDtoH_v2", a, b, 8))
		m.violated("given as the host's")
		assert.Equal(t, InvalidValue, l.try("cuMemFree_v2", a+1))
		m.violated("not the start")
		l.Free(a)
		assert.Equal(t, InvalidValue, l.try("cuMemcpyDtoD_v2", a, b, 8))
		m.violated("no allocation")
		assert.Equal(t, InvalidValue, l.try("cuMemFree_v2", a))
		m.violated("not the start")
	})
}

func TestBytesAreCountedOnTheirWire(t *testing.T) {
	Run(t, DGX1, func(m *Machine) {
		l, linked, unlinked := NewLibrary(t, 0), NewLibrary(t, 3), NewLibrary(t, 7)
		own := l.Alloc(100)
		fetch := func(from *Library, n int) {
			l.do("cuMemcpyPeerAsync", own, l.context, from.Alloc(n), from.context, uintptr(n), 0)
			l.Synchronize(0)
		}
		fetch(l, 1)
		fetch(linked, 2)
		assert.Equal(t, Traffic{Local: 1, PCIe: 2}, m.Traffic())

		m.ResetTraffic()
		assert.Zero(t, l.try("cuCtxEnablePeerAccess", linked.context, 0))
		assert.Equal(t, peerEnabled, l.try("cuCtxEnablePeerAccess", linked.context, 0))
		assert.Equal(t, peerUnsupported, l.try("cuCtxEnablePeerAccess", unlinked.context, 0))
		fetch(linked, 4)
		fetch(unlinked, 8)
		l.do("cuMemcpyHtoDAsync_v2", own, l.out("cuMemHostAlloc", 16, 0), 16, 0)
		withAddress(make([]byte, 32), func(pageable uintptr) { l.do("cuMemcpyDtoHAsync_v2", pageable, own, 32, 0) })
		want := Traffic{PCIe: 8 + 16 + 32, PageableCopies: 1}
		want.NVLink[3][0] = 4
		assert.Equal(t, want, m.Traffic())
	})
}

func longs(values ...uintptr) (b []byte) {
	for _, v := range values {
		b = binary.LittleEndian.AppendUint64(b, uint64(v))
	}
	return b
}

func TestKernels(t *testing.T) {
	Run(t, two, func(m *Machine) {
		l, other := NewLibrary(t, 0), NewLibrary(t, 1)
		const entry = " .entry sum_uint8(.param .u64 a, .param .u64 b, .param .u64 c, .param .u64 d)\x00"
		var module, sum uintptr
		withAddress([]byte(".target sm_90"+entry), func(ptx uintptr) { assert.Equal(t, invalidPTX, l.tryOut("cuModuleLoadData", ptx)) })
		withAddress([]byte(".target sm_70"+entry), func(ptx uintptr) { module = l.out("cuModuleLoadData", ptx) })
		withAddress([]byte("sum_uint16\x00"), func(name uintptr) { assert.Equal(t, notFound, l.tryOut("cuModuleGetFunction", module, name)) })
		withAddress([]byte("sum_uint8\x00"), func(name uintptr) { sum = l.out("cuModuleGetFunction", module, name) })
		launch := func(l *Library, dst, a, b, n uintptr) (result int) {
			withAddress(longs(dst, a, b, n), func(p uintptr) {
				withAddress(longs(p, p+8, p+16, p+24), func(args uintptr) {
					result = l.try("cuLaunchKernel", sum, 1, 1, 1, 2, 1, 1, 0, 0, args, 0)
				})
			})
			return result
		}

		a := l.Alloc(3)
		l.Write(a, []byte{1, 2, 3})
		require.Zero(t, launch(l, a, a, a, 3))
		assert.Equal(t, []byte{2, 4, 6}, l.Read(a, 3))
		assert.Equal(t, 1, m.Traffic().Launches)

		assert.Equal(t, invalidHandle, launch(other, a, a, a, 3))
		m.violated("not loaded")
		assert.Equal(t, illegalAddress, launch(l, a, a, other.Alloc(3), 3))
		m.violated("argument 2 is not memory that GPU 0 can address")
		assert.Equal(t, illegalAddress, l.tryOut("cuMemAlloc_v2", 1))
	})
}
