//go:build !linux

package selftest

import "errors"

func grantedBuffers(int) (receive, send int, err error) {
	return 0, 0, errors.New("that needs Linux")
}
