//go:build !linux

package tcpnet

import "net"

// LimitUnsent does nothing on this system, where a slow connection takes as much
// as its send buffer holds.
func LimitUnsent(net.Conn) {}
