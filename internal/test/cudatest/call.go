package cudatest

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"unsafe"
)

// stateSize is the length of a machine's file.
const stateSize = unsafe.Sizeof(state{})

// A failure is a result of the driver other than success.
type failure struct {
	function string
	result   int
}

func (f failure) Error() string { return fmt.Sprintf("%s returned %d", f.function, f.result) }

// ask calls a function whose first argument receives up to eight bytes, and returns those.
func ask(function string, args ...uintptr) (answer uintptr, err error) {
	b := make([]byte, 8)
	withAddress(b, func(out uintptr) { err = call(function, append([]uintptr{out}, args...)...) })
	return uintptr(binary.LittleEndian.Uint64(b)), err
}

// withAddress gives f the address of b, which stays put until f returns.
func withAddress(b []byte, f func(address uintptr)) {
	var pin runtime.Pinner
	defer pin.Unpin()
	pin.Pin(unsafe.SliceData(b))
	f(uintptr(unsafe.Pointer(unsafe.SliceData(b))))
}
