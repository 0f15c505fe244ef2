//go:build !linux

package peeruser

import "net"

// A Check has nothing to find where no lane shares memory between processes.
type Check struct{}

// NewCheck returns a check that reports false.
func NewCheck(net.Conn, bool) Check { return Check{} }

// Listen does nothing.
func (*Check) Listen() {}

// Connect does nothing.
func (*Check) Connect() {}

// Same reports false.
func (*Check) Same() bool { return false }

// Close does nothing.
func (*Check) Close() {}
