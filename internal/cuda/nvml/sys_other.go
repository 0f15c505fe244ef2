//go:build !linux || !(amd64 || arm64)

package nvml

import (
	"fmt"
	"runtime"
)

func resolve(string) error {
	return fmt.Errorf("cannot load NVML on %s/%s: GPUs need Linux on amd64 or arm64", runtime.GOOS, runtime.GOARCH)
}

func call(uintptr, []uintptr) uintptr { panic("nvml: call without a library") }
