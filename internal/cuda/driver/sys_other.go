//go:build !linux || !(amd64 || arm64)

package driver

import (
	"errors"
	"fmt"
	"runtime"
)

func resolve(string) error {
	return fmt.Errorf("%w on %s/%s (%w): it needs Linux on amd64 or arm64",
		ErrNoLibrary, runtime.GOOS, runtime.GOARCH, errors.ErrUnsupported)
}

func invoke(uintptr, []uintptr) Result               { return ErrNotInitialized }
func openHandle(*uint64, handleValue, uint32) Result { return ErrNotInitialized }
