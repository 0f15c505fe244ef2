package tcpnet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
)

// A Location says where a listener can be reached.
type Location struct {
	// NamespaceID identifies the listener's boot and network namespace: processes with the
	// same one share a loopback interface. It is 0 if unknown.
	NamespaceID uint64
	Port        uint16
	Addrs       []netip.Addr // at most 16, best first
}

// The binary form of a location; integers are little-endian.
//
//	1  version, 1
//	8  NamespaceID
//	2  Port
//	1  number of addresses, at most 16
//
// Each address follows as its length in one byte, 4 or 16, and then its bytes
// in network order. Zones mean nothing on another host and are left out.
const (
	locationVersion = 1
	headerLen       = 12
	maxAddrs        = 16
)

var errShortLocation = errors.New("the location is cut short")

// AppendBinary appends the binary form of loc to b.
func (loc Location) AppendBinary(b []byte) ([]byte, error) {
	if len(loc.Addrs) > maxAddrs {
		return nil, tooManyAddrs(len(loc.Addrs))
	}
	b = append(b, locationVersion)
	b = binary.LittleEndian.AppendUint64(b, loc.NamespaceID)
	b = binary.LittleEndian.AppendUint16(b, loc.Port)
	b = append(b, byte(len(loc.Addrs)))
	for _, addr := range loc.Addrs {
		if !addr.IsValid() {
			return nil, errors.New("the location has an empty address")
		}
		b = append(b, byte(addr.BitLen()/8))
		b = append(b, addr.AsSlice()...)
	}
	return b, nil
}

// ParseLocation parses the location at the start of b and returns what follows it.
func ParseLocation(b []byte) (loc Location, rest []byte, err error) {
	if len(b) > 0 && b[0] != locationVersion {
		return Location{}, nil, fmt.Errorf("the location has format version %d, and this build reads version %d", b[0], locationVersion)
	}
	if len(b) < headerLen {
		return Location{}, nil, errShortLocation
	}
	loc.NamespaceID = binary.LittleEndian.Uint64(b[1:])
	loc.Port = binary.LittleEndian.Uint16(b[9:])
	count, rest := int(b[11]), b[headerLen:]
	if count > maxAddrs {
		return Location{}, nil, tooManyAddrs(count)
	}
	for range count {
		if len(rest) == 0 || len(rest) <= int(rest[0]) {
			return Location{}, nil, errShortLocation
		}
		n := int(rest[0])
		addr, ok := netip.AddrFromSlice(rest[1 : 1+n])
		if !ok {
			return Location{}, nil, fmt.Errorf("the location has an address of %d bytes", n)
		}
		loc.Addrs, rest = append(loc.Addrs, addr), rest[1+n:]
	}
	return loc, rest, nil
}

func tooManyAddrs(n int) error {
	return fmt.Errorf("the location has %d addresses, and the limit is %d", n, maxAddrs)
}

// Candidates returns the host:port strings that this process should try, best first. It may
// make system calls.
//
// If this process has the listener's namespace ID, they are loopback and then any addresses
// that are not this host's, since machines that are cloned while they run share the ID. If the
// IDs differ, loopback leads somewhere else, so it is tried only if there is no other address
// (a port may be forwarded). If either ID is unknown, loopback comes last.
func (loc Location) Candidates() []string { return loc.candidatesFrom(LocalNamespaceID(), ownAddrs()) }

func (loc Location) candidatesFrom(namespaceID uint64, own func(netip.Addr) bool) []string {
	var loopback, others, foreign []string
	for _, addr := range loc.Addrs {
		hostport := netip.AddrPortFrom(addr, loc.Port).String()
		if addr.IsLoopback() {
			loopback = append(loopback, hostport)
			continue
		}
		others = append(others, hostport)
		if namespaceID == loc.NamespaceID && !own(addr) {
			foreign = append(foreign, hostport)
		}
	}
	switch {
	case namespaceID == 0 || loc.NamespaceID == 0 || len(loopback) == 0 || len(others) == 0:
		return append(others, loopback...)
	case namespaceID == loc.NamespaceID:
		return append(loopback, foreign...)
	}
	return others
}
