package tcpnet

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// interfaceAddrsWithoutNetlink is interfaceAddrs for a sandbox that refuses the netlink
// socket that package net needs, as systemd's RestrictAddressFamilies can. It uses the
// older calls of netdevice(7).
func interfaceAddrsWithoutNetlink() (all []interfaceAddr) {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = unix.Close(socket) }() // it has carried nothing
	for _, a := range append(ipv4Addrs(socket), ipv6Addrs()...) {
		request, err := unix.NewIfreq(a.name)
		if err != nil || unix.IoctlIfreq(socket, unix.SIOCGIFFLAGS, request) != nil || request.Uint16()&unix.IFF_UP == 0 {
			continue
		}
		a.running = request.Uint16()&unix.IFF_RUNNING != 0
		all = append(all, a)
	}
	return all
}

// An ifconf is the argument of SIOCGIFCONF. With no buffer, the call only sets size.
type ifconf struct {
	size   int32
	buffer *unix.Ifreq
}

func (c *ifconf) get(socket int) bool {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(socket), unix.SIOCGIFCONF, uintptr(unsafe.Pointer(c)))
	return errno == 0
}

func ipv4Addrs(socket int) (all []interfaceAddr) {
	const entrySize = int32(unsafe.Sizeof(unix.Ifreq{}))
	var conf ifconf
	if !conf.get(socket) || conf.size < entrySize {
		return nil
	}
	entries := make([]unix.Ifreq, conf.size/entrySize)
	conf.buffer = &entries[0]
	if !conf.get(socket) {
		return nil
	}
	for _, entry := range entries[:conf.size/entrySize] {
		addr, ok := addrIn(&entry)
		if !ok || unix.IoctlIfreq(socket, unix.SIOCGIFNETMASK, &entry) != nil {
			continue
		}
		mask, _ := addrIn(&entry)
		bits, _ := net.IPMask(mask.AsSlice()).Size()
		name, _, _ := strings.Cut(entry.Name(), ":") // an alias is written eth0:1
		all = append(all, interfaceAddr{addr: addr, name: name, subnet: netip.PrefixFrom(addr, bits)})
	}
	return all
}

func addrIn(entry *unix.Ifreq) (netip.Addr, bool) {
	b, _ := entry.Inet4Addr() // nil unless it holds one
	return netip.AddrFromSlice(b)
}

func ipv6Addrs() (all []interfaceAddr) {
	table, _ := os.ReadFile("/proc/self/net/if_inet6") // missing if there is no IPv6
	for line := range strings.Lines(string(table)) {
		var (
			b                         []byte
			index, bits, scope, flags int
			name                      string
		)
		_, err := fmt.Sscanf(line, "%x %x %x %x %x %s", &b, &index, &bits, &scope, &flags, &name)
		if addr, ok := netip.AddrFromSlice(b); err == nil && ok {
			all = append(all, interfaceAddr{addr: addr, name: name, subnet: netip.PrefixFrom(addr, bits)})
		}
	}
	return all
}
