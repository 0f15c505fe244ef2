//go:build !linux

package main

import (
	"errors"
	"net/netip"
	"os"
	"os/exec"
	"time"
)

// isolate refuses, so no rank starts and nothing else here is called.
func isolate(*exec.Cmd) error { return errors.New("stopping and continuing ranks needs Linux") }

func leftProcesses(*os.Process) bool { return false }
func sleepExactly(time.Duration)     {}
func harmSelf(harm)                  {}
func resetConnections(netip.Addr)    {}
func resume(*os.Process)             {}
func quit(*os.Process)               {}
