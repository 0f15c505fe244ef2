package worker

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/core"
	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
	"github.com/tagwire/tagwire/tagmatch"
)

// If both workers can replace a link, its dialer adds this to the wire-up: a random token, and its
// own address without the key, after a length of two bytes. The token and the acceptor's key give
// the session a key of its own. So either side can dial the other later, and the handshake then
// proves both the secret and the session.
const tokenLen = 16

// A reconnector finds new links for one session.
type reconnector struct {
	worker      *Worker
	key         handshake.Key // the session's
	peer        target        // with the peer's own key, if this side dialed first
	dialedFirst bool
	local       bool // the peer shares this network namespace
	// ownsAddresses is false if the peer seems to be behind NAT. Its addresses may then lead to other machines.
	ownsAddresses bool

	first   route
	current route    // the core's lock guards it
	rails   sync.Map // has each host and port at which the session has had a rail
}

// A route is the way that a link takes.
type route struct {
	lane          *lane
	local, remote net.Addr
	dialed        bool
}

func routeOf(o *candidate) route {
	return route{o.lane, o.conn.LocalAddr(), o.conn.RemoteAddr(), o.dialed}
}

func (r route) String() string {
	return fmt.Sprintf("%s from %v to %v", r.lane.name, r.local, r.remote)
}

// hostOf returns the IP address in a string or a [net.Addr], or the zero one if there is none.
func hostOf(hostport any) netip.Addr {
	ap, _ := netip.ParseAddrPort(fmt.Sprint(hostport))
	return ap.Addr().Unmap()
}

// reconnectorOf returns nil if c is nil, has ended, or cannot outlive its link. The caller holds the core's lock.
func reconnectorOf(c *core.Session) *reconnector {
	if c == nil {
		return nil
	}
	r, _ := c.Reconnector().(*reconnector)
	return r
}

// A keyring is a worker as a [handshake.Keyring].
type keyring Worker

func (w *keyring) KeyFor(dialer handshake.Hello) handshake.Key {
	if dialer.Features&handshake.Resuming == 0 {
		return w.info.key
	}
	w.core.Lock()
	defer w.core.Unlock()
	if r := reconnectorOf(w.core.Session(tagmatch.PeerIDFrom(dialer.ID))); r != nil {
		return r.key
	}
	return handshake.RandomKey()
}

// introduce gives a session's first link a reconnector, if it is to have one. An acceptor that
// lacks the lane reads the introduction all the same, to get to the dialer's vote.
func (w *Worker) introduce(o *candidate) error {
	if o.resuming || !w.config.Reconnect || o.hello.Features&handshake.Reconnects == 0 || o.lane != nil && o.lane.oneHost {
		return nil
	}
	r := &reconnector{worker: w, dialedFirst: o.dialed, first: routeOf(o)}
	var err error
	if o.dialed {
		err = r.sendIntroduction(o)
	} else {
		err = r.readIntroduction(o)
	}
	local, remote := hostOf(r.first.local), hostOf(r.first.remote)
	r.local = r.peer.tcp.NamespaceID != 0 && r.peer.tcp.NamespaceID == tcpnet.LocalNamespaceID() && (remote.IsLoopback() || remote == local)
	r.ownsAddresses = o.dialed || r.local || slices.Contains(r.peer.tcp.Addrs, remote) && !remote.IsLoopback()
	o.reconnector = r
	return err
}

func (r *reconnector) sendIntroduction(o *candidate) error {
	address, err := r.worker.publicAddress()
	if err != nil {
		return err
	}
	token := make([]byte, tokenLen)
	rand.Read(token)
	r.peer, r.key = o.to, o.to.key.ForSession(token)
	_, err = o.conn.Write(append(binary.LittleEndian.AppendUint16(token, uint16(len(address))), address...))
	return err
}

func (r *reconnector) readIntroduction(o *candidate) error {
	var fixed [tokenLen + 2]byte
	if _, err := io.ReadFull(o.conn, fixed[:]); err != nil {
		return err
	}
	address := make([]byte, binary.LittleEndian.Uint16(fixed[tokenLen:]))
	if _, err := io.ReadFull(o.conn, address); err != nil {
		return err
	}
	info, err := parseAddress(address)
	if err != nil || info.id != o.peer() {
		return fmt.Errorf("%w: the dialer did not give its address in wire-up", endpoint.ErrProtocol)
	}
	r.peer, r.key = target{addressInfo: info}, r.worker.info.key.ForSession(fixed[:tokenLen])
	return nil
}
