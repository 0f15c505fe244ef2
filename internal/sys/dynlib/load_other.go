//go:build !linux || !(amd64 || arm64)

package dynlib

import (
	"errors"
	"fmt"
	"runtime"
)

// Load fails, since this system is not supported.
func (l *Library) Load() error {
	return fmt.Errorf("%w on %s/%s (%w): it needs Linux on amd64 or arm64",
		l.Err, runtime.GOOS, runtime.GOARCH, errors.ErrUnsupported)
}

// Call cannot be reached, since no library loads.
func Call(uintptr, []uintptr) uintptr { panic("dynlib: call without a library") }

// Bind cannot be reached, since no library loads.
func Bind[F any](*F, uintptr) { panic("dynlib: bind without a library") }
