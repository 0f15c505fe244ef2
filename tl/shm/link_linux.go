package shm

import (
	"net"

	"github.com/tagwire/tagwire/internal/link/ring"
	"github.com/tagwire/tagwire/internal/net/peeruser"
	"github.com/tagwire/tagwire/tl"
)

type link struct {
	ring.Port
	receiver tl.Receiver
	socket   socket
	segment  segment // nil once the link is closed

	outGate *gate // guards this side's writes
	inGate  *gate // guards the peer's

	sameUser     bool   // the peer may be passed this process's arena
	releaseArena func() // nil until the peer has been passed this process's arena
	peerArena    peerArena
}

var _ tl.Pollable = (*link)(nil)

// newLink makes one side's link from a connection and a segment's file, both of
// which the caller still has to close.
func newLink(conn *net.UnixConn, file int, dialed bool) (*link, error) {
	seg, err := mapSegment(file)
	if err != nil {
		return nil, err
	}
	sock, err := detach(conn)
	if err != nil {
		seg.unmap()
		return nil, err
	}
	out, in := fromAcceptor, fromDialer
	if dialed {
		out, in = in, out
	}
	l := &link{socket: sock, segment: seg, outGate: seg.gate(out), inGate: seg.gate(in), sameUser: peeruser.Same(int(sock))}
	l.Init(seg.ring(out), seg.ring(in), sock.ring)
	l.Share(seg.exchange(), dialed)
	return l, nil
}

func (l *link) Start(r tl.Receiver) {
	l.Port.Start(r)
	l.receiver = r
}

func (l *link) Descriptor() (fd int, output bool) { return int(l.socket), false }

func (l *link) Signalled() {
	if !l.closed() && l.socket.drain(&l.peerArena.file) {
		l.HangUp()
	}
}

func (l *link) closed() bool { return l.segment == nil }

func (l *link) Close() error {
	if l.closed() {
		return nil
	}
	var err error
	if l.releaseArena != nil {
		err = l.stopPeerWrites()
		l.releaseArena()
	}
	l.Detach()
	l.socket.close()
	l.peerArena.close()
	l.segment.unmap()
	l.segment = nil
	return err
}
