//go:build !linux

package rdma

import (
	"fmt"
	"runtime"

	"github.com/tagwire/tagwire/tl"
)

func open(tl.Config) (tl.Lane, error) {
	return nil, fmt.Errorf("RDMA needs Linux, and this is %s", runtime.GOOS)
}
