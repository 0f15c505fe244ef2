// Command library is libtagwire.so. The Makefile in the folder above builds it.
//
// The C files hold the entry points, and what belongs to the calling thread: its last error and
// its group. The Go files turn handles and pointers into the arguments of package collectives.
package main

// #cgo CFLAGS: -std=gnu11 -Wall -Wextra -Wno-unused-parameter
// #include "library.h"
import "C"

import (
	"os"
	"strings"
	"sync"
	"unsafe"

	"github.com/tagwire/tagwire/internal/sys/nofork"
)

func main() {}

var preparing sync.Mutex

// prepareProcess comes before each start-up. Go copies the environment once, so it copies again
// what the host program has changed since.
func prepareProcess() {
	preparing.Lock()
	defer preparing.Unlock()
	C.prepare_process(nofork.Signal)

	current := map[string]string{}
	for p := C.current_environment(); p != nil && *p != nil; p = (**C.char)(unsafe.Add(unsafe.Pointer(p), unsafe.Sizeof(*p))) {
		name, value, _ := strings.Cut(C.GoString(*p), "=")
		current[name] = value
	}
	// These calls fail only for a name that no setting has.
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if _, kept := current[name]; !kept {
			_ = os.Unsetenv(name)
		}
	}
	for name, value := range current {
		if old, set := os.LookupEnv(name); !set || old != value {
			_ = os.Setenv(name, value)
		}
	}
}
