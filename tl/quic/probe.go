package quic

import (
	"context"
	"net"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"

	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

const (
	exitProbeInterval = 400 * time.Millisecond
	// A dialer probes soon, and then less and less often, so that the probes of many
	// dialers do not take the time that a busy listener needs to answer them.
	firstDialProbe    = 50 * time.Millisecond
	dialProbeInterval = 2 * time.Second
)

// A probe finds out whether a UDP port is closed.
//
// UDP has no hang-up, but a host answers a datagram for a closed port with an ICMP
// error, which the kernel reports on a connected socket. The datagram is one byte of
// zero, which QUIC ignores.
type probe struct {
	from, to *net.UDPAddr
	class    int
}

func (l *lane) probe(local, remote net.Addr) probe {
	p := probe{class: l.config.TrafficClass}
	p.to, _ = remote.(*net.UDPAddr)
	if from, ok := local.(*net.UDPAddr); ok && !from.IP.IsUnspecified() {
		p.from = &net.UDPAddr{IP: from.IP}
	}
	return p
}

// awaitRefusal reports true once the port is closed, or false when ctx ends. The
// interval between probes doubles from first to longest.
func (p probe) awaitRefusal(ctx context.Context, first, longest time.Duration) bool {
	for interval := first; ; interval = min(2*interval, longest) {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(interval):
		}
		if tcpnet.Refused(p.send(ctx, interval/4)) {
			return true
		}
	}
}

// send uses a new socket each time, so that a link holds no descriptor for it.
func (p probe) send(ctx context.Context, patience time.Duration) error {
	udp, err := net.DialUDP("udp", p.from, p.to)
	if err != nil {
		return err
	}
	drop := func() { _ = udp.Close() }
	defer drop()
	defer context.AfterFunc(ctx, drop)()
	if p.class != 0 { // one of these fits the socket's family
		_, _ = ipv4.NewConn(udp).SetTOS(p.class), ipv6.NewConn(udp).SetTrafficClass(p.class)
	}
	var b [1]byte
	if _, err := udp.Write(b[:]); err != nil {
		return err
	}
	if err := udp.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	_, err = udp.Read(b[:])
	return err
}
