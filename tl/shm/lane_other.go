//go:build !linux

package shm

import (
	"fmt"
	"runtime"

	"github.com/tagwire/tagwire/tl"
)

func open(tl.Config) (tl.Lane, error) {
	return nil, fmt.Errorf("shared memory needs Linux, and this is %s", runtime.GOOS)
}
