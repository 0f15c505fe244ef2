//go:build unix

package quic

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

const ecnBits = 0b11

// addClass edits the control messages that set a packet's class.
func addClass(oob []byte, class byte) {
	for len(oob) > 0 {
		h, value, rest, err := unix.ParseOneSocketControlMessage(oob)
		if err != nil {
			return
		}
		oob = rest
		switch ipv4, ipv6 := h.Level == unix.IPPROTO_IP && h.Type == unix.IP_TOS, h.Level == unix.IPPROTO_IPV6 && h.Type == unix.IPV6_TCLASS; {
		case !ipv4 && !ipv6:
		case len(value) == 1:
			value[0] |= class &^ ecnBits
		case len(value) == 4:
			binary.NativeEndian.PutUint32(value, binary.NativeEndian.Uint32(value)|uint32(class&^ecnBits))
		}
	}
}
