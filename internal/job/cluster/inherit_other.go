//go:build !unix

package cluster

import (
	"errors"
	"net"
)

func connFromFD(int) (net.Conn, error) {
	return nil, errors.New("this system cannot pass on a socket by number: set " + rootAdvice)
}
