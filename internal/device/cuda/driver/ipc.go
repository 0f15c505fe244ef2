package driver

import "unsafe"

const (
	// HandleSize is the length of a [Handle].
	HandleSize = 64 // sizeof(CUipcMemHandle)

	lazyPeerAccess = 1 // CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS
)

// A Handle names an allocation to the other processes of a host.
type Handle [HandleSize]byte

// handleValue is a Handle as C passes it.
type handleValue struct{ Bytes Handle }

// openHandle is cuIpcOpenMemHandle, whose handle is passed by value.
var openHandle func(address *uint64, h handleValue, flags uint32) Result

// Export returns the handle of the allocation that starts at base.
func Export(base uint64) (h Handle, err error) {
	err = cuIpcGetMemHandle.call(uintptr(unsafe.Pointer(&h)), uintptr(base))
	return h, err
}

// Open maps another process's allocation into the current context, with peer access if
// it is on another device. Each Open needs a [Close], before the owner frees the memory.
func Open(h Handle) (base uint64, err error) {
	err = cuIpcOpenMemHandle.check(openHandle(&base, handleValue{h}, lazyPeerAccess))
	return base, err
}

// Close undoes an [Open].
func Close(base uint64) error { return cuIpcCloseMemHandle.call(uintptr(base)) }
