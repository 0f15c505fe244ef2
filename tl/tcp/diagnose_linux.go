package tcp

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

// smallSegment is the most that TCP can send in a packet that every path carries.
const smallSegment = 536

// Diagnose recognises the two ends of a path that drops large packets. The sender's
// data is never acknowledged. Its heartbeats queue behind that data, so the receiver
// hears nothing, although its own are acknowledged.
func (l *socketLink) Diagnose(silent bool) string {
	info, err := unix.GetsockoptTCPInfo(l.socket.fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil || l.loopback {
		return ""
	}
	queued, _ := unix.IoctlGetInt(l.socket.fd, unix.SIOCOUTQ) // 0 after an error
	switch {
	case info.Retransmits > 0 && queued > smallSegment:
		return fmt.Sprintf("%d bytes for it were stuck unacknowledged: if its host is up, %s", queued, tcpnet.MTUAdvice)
	case info.Retransmits == 0 && silent:
		return "its host still answers, so if the process is running, its data may be stuck unacknowledged: " + tcpnet.MTUAdvice
	}
	return ""
}
