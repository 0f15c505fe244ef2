//go:build !linux

package rdmadev

import (
	"errors"
	"fmt"
)

func readPorts() ([]Port, error) { return nil, fmt.Errorf("%w: RDMA needs Linux", ErrNoDevice) }

func accessNode(device string) (string, error) { return device, errors.ErrUnsupported }

// Counters returns nothing, since only Linux has ports.
func Counters(string, uint8) map[string]uint64 { return nil }

// LockLimit returns [Unlimited], since only Linux has memory to register.
func LockLimit() uint64 { return Unlimited }
