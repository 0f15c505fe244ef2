package tcpnet

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"

	"github.com/tagwire/tagwire/internal/fault"
)

// Cut reports whether err says that the peer closed or reset the connection.
func Cut(err error) bool {
	for _, target := range [...]error{io.EOF, io.ErrUnexpectedEOF, io.ErrClosedPipe, errReset, errAborted, errBrokenPipe} {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}

// Refused reports whether err says that nobody listens at an address.
func Refused(err error) bool { return errors.Is(err, errRefused) }

// NewRefusal returns an error with the given text, for which [Refused] reports true.
func NewRefusal(text string) error { return fault.As(errRefused, errors.New(text)) }

// NameLimit adds the descriptor limit to an error that comes from reaching it,
// and returns any other as it is.
func NameLimit(err error) error {
	if !errors.Is(err, errNoDescriptors) {
		return err
	}
	return fmt.Errorf("%w (the descriptor limit is %d: raise it with ulimit -n)", err, DescriptorLimit())
}

// explainDial says so if a dial has failed for want of an address in the family of hostport.
func explainDial(err error, hostport string) error {
	to, notLiteral := netip.ParseAddrPort(hostport)
	if notLiteral != nil || !errors.Is(err, errNoRoute) && !errors.Is(err, errNotLocal) && !errors.Is(err, errNoFamily) {
		return err
	}
	if slices.ContainsFunc(interfaceAddrs(), func(a interfaceAddr) bool { return a.addr.IsGlobalUnicast() && a.addr.Is4() == to.Addr().Is4() }) {
		return err
	}
	family := "IPv6"
	if to.Addr().Is4() {
		family = "IPv4"
	}
	return fmt.Errorf("%w (this host has no %s address)", err, family)
}

// reason drops the operation and address from an error of package net, for
// messages that name them already.
func reason(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return NameLimit(err)
}
