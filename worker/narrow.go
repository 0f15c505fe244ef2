package worker

import (
	"errors"
	"fmt"
	"net"

	"github.com/tagwire/tagwire/internal/core"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
	"github.com/tagwire/tagwire/tl"
)

// NarrowListeners is for a worker that has learnt who all its peers are. If they all
// share its network namespace, it listens only on loopback and Unix sockets from then
// on. Its address stays valid for them, also for a Connect that is under way, and
// existing endpoints carry on.
//
// It does nothing if any of them may be elsewhere, or if [WithListen] or
// TAGWIRE_ADVERTISE has said where to listen. After an error the worker may still
// listen on every interface. If the peers are known to be local from the start, use
// [WithLocalPeers].
func (w *Worker) NarrowListeners(peers []Address) error {
	var locations []tcpnet.Location
	for _, address := range peers {
		c, err := address.parse()
		if err != nil {
			return err
		}
		if c.tcp.NamespaceID != tcpnet.LocalNamespaceID() { // a large job need not read the rest
			return nil
		}
		locations = append(locations, c.locations()...)
	}

	w.listeners.Lock()
	defer w.listeners.Unlock()
	if w.isClosing() {
		return core.ErrWorkerClosed
	}
	if w.listeners.narrowed || !w.config.canNarrow() || !tcpnet.AllHere(locations) {
		return nil
	}
	w.listeners.narrowed = true
	err := w.narrowTCP()
	for _, l := range w.lanes.lanes {
		err = errors.Join(err, l.narrowUDP())
	}
	if err != nil {
		return fmt.Errorf("narrowing the worker's listeners: %w", err)
	}
	return nil
}

// locations returns where an address's listeners on TCP and UDP are. The first is there
// even with no listener, for its realm.
func (c addressInfo) locations() []tcpnet.Location {
	locations := []tcpnet.Location{c.tcp}
	for _, lane := range c.lanes {
		if udp, err := tcpnet.ParseUDP(lane.address); err == nil {
			udp.NamespaceID = c.tcp.NamespaceID // a lone address has none
			locations = append(locations, udp)
		}
	}
	return locations
}

// narrowTCP replaces the TCP listener. A connection that the old one had queued is
// reset, which makes its dialer try again.
func (w *Worker) narrowTCP() error {
	wide := w.lanes.tcp
	if wide == nil {
		return nil
	}
	narrow, err := w.config.network().ListenOnLoopback(wide)
	if err != nil {
		return err
	}
	w.lanes.tcp = narrow
	w.serveTCP()
	return wide.Close() // its server finishes the handshakes that it has begun
}

// addLoopbackUDP gives a lane that listens for UDP on every interface a second instance, on
// loopback at the same port, and makes that the main one.
//
// A UDP listener's connections all use its one socket, so the socket cannot be replaced later.
// With two instances from the start, the wide one can be closed without harm to local peers.
func (l *lane) addLoopbackUDP(d tl.Driver, config tl.Config, network tcpnet.Network, socket *net.UDPConn) {
	config.ListenUDP = func() (*net.UDPConn, error) { return network.ListenUDPOnLoopback(socket) }
	narrow, err := d.Open(config)
	if err != nil {
		l.loopbackErr = err
		return
	}
	l.wide = &lane{name: l.name, open: l.open, dialer: l.dialer, onUDP: true}
	l.open, l.dialer = narrow, narrow.(tl.Dialer)
}

// narrowUDP closes the wide instance of a lane. If that has accepted a link, it only
// refuses further connections until the worker closes.
func (l *lane) narrowUDP() error {
	wide := l.wide
	if wide == nil {
		return l.loopbackErr
	}
	wide.server.Close()
	if wide.linked.Load() {
		return nil
	}
	l.wide = nil
	return wide.open.Close()
}
