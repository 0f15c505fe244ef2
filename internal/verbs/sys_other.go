//go:build !linux || !(amd64 || arm64)

package verbs

import (
	"errors"
	"fmt"
	"runtime"
)

func resolve(string, []*function) error {
	return fmt.Errorf("%w on %s/%s: RDMA needs Linux on amd64 or arm64", ErrNoLibrary, runtime.GOOS, runtime.GOARCH)
}

func call(uintptr, []uintptr) uintptr { panic("verbs: call without a library") }

func mapMemory(int) ([]byte, error) { return nil, errors.ErrUnsupported }
func unmapMemory([]byte) error      { return errors.ErrUnsupported }
func setNonblock(int32) error       { return errors.ErrUnsupported }
