//go:build !linux

package quic

import "net"

func exceedReadCap(*net.UDPConn, int) {}

func clearInterface([]byte) {}
