package tcpnet

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"time"
)

// lookupLimit bounds the wait for the addresses of the advertised names.
const lookupLimit = 10 * time.Second

// advertise returns what to publish for a listener that is bound at own. fixed
// says that its port was given, and not picked.
func (n Network) advertise(own Location, fixed bool) (Location, error) {
	if n.Advertise.Hosts == nil {
		return own, nil
	}
	port, err := n.advertisedPort(own.Port, fixed)
	if err != nil {
		return Location{}, err
	}
	addrs, err := resolve(n.Advertise.Hosts)
	if err != nil {
		return Location{}, fmt.Errorf("TAGWIRE_ADVERTISE: %w", err)
	}
	// Keep the loopback addresses for local peers, unless the advertised port differs from the
	// bound one.
	for _, addr := range own.Addrs {
		if addr.IsLoopback() && port == own.Port && !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	return Location{NamespaceID: own.NamespaceID, Port: port, Addrs: addrs[:min(len(addrs), maxAddrs)]}, nil
}

// advertisedPort returns the port to publish for the bound one. It assumes that the range of
// TAGWIRE_PORTS is forwarded as a block.
func (n Network) advertisedPort(bound uint16, fixed bool) (uint16, error) {
	first := n.Advertise.Port
	switch {
	case first == 0:
		return bound, nil
	case n.Ports.First <= bound && bound <= n.Ports.Last:
		if n.Ports.Last-n.Ports.First > math.MaxUint16-first {
			return 0, fmt.Errorf("TAGWIRE_ADVERTISE has port %d, above which TAGWIRE_PORTS=%v does not fit", first, n.Ports)
		}
		return first + (bound - n.Ports.First), nil
	case fixed:
		return first, nil
	}
	return 0, errors.New("TAGWIRE_ADVERTISE has a port, so set TAGWIRE_PORTS to the ports that it is forwarded to")
}

func resolve(hosts []string) (addrs []netip.Addr, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupLimit)
	defer cancel()
	for _, host := range hosts {
		found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		if err != nil {
			return nil, err
		}
		for _, addr := range found {
			addr = addr.Unmap().WithZone("")
			if !slices.Contains(addrs, addr) {
				addrs = append(addrs, addr)
			}
		}
	}
	return addrs, nil
}
