package netlab

import (
	"fmt"
	"strings"
	"testing"
)

// A Link is a cable. What its methods do to it holds in both directions.
type Link struct {
	ends [2]end
}

// An end is one interface of a host.
type end struct {
	*Host
	device string
}

// Connect joins two hosts by an interface that has the same name on both. Each
// gets the addresses in its list, such as "10.0.0.1/24 fd00::1/64".
func Connect(a, b *Host, device, addrsOfA, addrsOfB string) *Link {
	a.tb.Helper()
	l := newLink(end{a, device}, end{b, device})
	l.ends[0].bringUp(addrsOfA)
	l.ends[1].bringUp(addrsOfB)
	a.IP("link show " + device)
	return l
}

func newLink(a, b end) *Link {
	a.tb.Helper()
	a.IP(fmt.Sprintf("link add %s type veth peer name %s netns %s", a.device, b.device, b.spaces.NetPath()))
	return &Link{[2]end{a, b}}
}

// bringUp gives the interface its addresses and brings it up.
func (e end) bringUp(addrs string) {
	e.tb.Helper()
	var commands []string
	for addr := range strings.FieldsSeq(addrs) {
		commands = append(commands, "address add "+addr+" dev "+e.device)
	}
	// Asking about a link makes the kernel notice its carrier now, and not within a second.
	e.IP(append(commands, "link set "+e.device+" up", "link show "+e.device)...)
}

// A Switch joins any number of hosts.
type Switch struct {
	host  *Host
	ports int
}

// NewSwitch makes a switch with nothing plugged in.
func NewSwitch(tb testing.TB) *Switch {
	tb.Helper()
	s := &Switch{host: NewHost(tb, "switch")}
	s.host.IP("link add fabric type bridge mcast_snooping 0", "link set fabric up")
	return s
}

// Plug connects a host by a new interface with the listed addresses.
func (s *Switch) Plug(h *Host, device, addrs string) *Link {
	h.tb.Helper()
	s.ports++
	port := fmt.Sprint("port", s.ports)
	l := newLink(end{h, device}, end{s.host, port})
	l.ends[0].bringUp(addrs)
	s.host.IP("link set "+port+" master fabric up", "link show "+port, "link show fabric")
	h.IP("link show " + device)
	return l
}

// Bridge gives the host an interface with the listed addresses that leads to
// no other host, as a container runtime does.
func (h *Host) Bridge(device, addrs string) {
	h.tb.Helper()
	h.IP("link add " + device + " type bridge")
	end{h, device}.bringUp(addrs)
}

// SetMTU sets the size of the largest packet.
func (l *Link) SetMTU(bytes int) {
	for _, e := range l.ends {
		e.tb.Helper()
		e.IP(fmt.Sprint("link set ", e.device, " mtu ", bytes))
	}
}

// Lose makes the link drop a share of IP packets at random, telling nobody.
func (l *Link) Lose(percent int) {
	for _, e := range l.ends {
		e.tb.Helper()
		var rules []string
		if percent > 0 {
			// Neighbour discovery is spared, as ARP is: its failure would be reported.
			rules = []string{
				"icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert } accept",
				fmt.Sprintf("numgen random mod 100 <= %d drop", percent-1),
			}
		}
		e.filter("loss_"+e.device, fmt.Sprintf("ingress device %q", e.device), rules...)
	}
}

// Cut makes the link drop everything, while both interfaces stay up.
func (l *Link) Cut() { l.Lose(100) }

// Restore undoes Cut and Lose.
func (l *Link) Restore() { l.Lose(0) }
