package quic

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
)

// A connection's streams, in the order in which the dialer opens them.
const (
	controlStream = iota
	bulkStream
	streamCount
)

// The codes with which a connection is closed.
const (
	codeDone    quic.ApplicationErrorCode = 0 // both sides had ended their streams
	codeGivenUp quic.ApplicationErrorCode = 1 // something may have been lost
)

// How long a closed connection waits for its peer, with and without a link.
const (
	linkLinger      = 30 * time.Second
	handshakeLinger = 2 * time.Second
)

// A conn is a QUIC connection and its streams.
//
// Closing a QUIC connection drops what the peer has not yet read. So closing a conn
// only ends its streams. The connection lingers until the peer has ended its own,
// by which it says that it wants nothing more.
type conn struct {
	transport *quic.Transport
	quic      *quic.Conn
	counter   *counter
	pipes     [streamCount]pipe

	deadlines   sync.Mutex // held to set one, and to set closed
	closed      atomic.Bool
	peerExited  atomic.Bool // the peer's process has gone
	established atomic.Bool
	closing     chan struct{}
}

// adopt takes over a connection, and its transport too unless that is the listener's.
func (l *lane) adopt(t *quic.Transport, qc *quic.Conn, streams [streamCount]*quic.Stream) *conn {
	c := &conn{transport: t, quic: qc, closing: make(chan struct{})}
	c.counter, _ = qc.Context().Value(counterKey{}).(*counter)
	for i, s := range streams {
		c.pipes[i].conn, c.pipes[i].stream, c.pipes[i].grown = c, s, c.counter.grown[i]
	}
	streams[controlStream].SetPriority(0, true)
	l.conns.Go(func() {
		c.run(l.life, l.probe(qc.LocalAddr(), qc.RemoteAddr()))
		if l.listener == nil || t != l.listener.transport {
			_ = closeTransport(t) // nothing is left to lose
		}
	})
	return c
}

// establish notes that the peer has passed the handshake, and is getting a link.
func (c *conn) establish() {
	c.established.Store(true)
	if leave, ok := c.quic.Context().Value(pendingKey{}).(func()); ok {
		leave()
	}
}

// close does not wait, and may be called again.
func (c *conn) close() {
	c.deadlines.Lock()
	defer c.deadlines.Unlock()
	if c.closed.CompareAndSwap(false, true) {
		for i := range c.pipes {
			_ = c.pipes[i].stream.SetDeadline(time.Unix(1, 0))
		}
		close(c.closing)
	}
}

// run waits until the conn is closed or ctx ends, and then shuts the connection down.
func (c *conn) run(ctx context.Context, peer probe) {
	ctx, cancel := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer cancel()

	exited := make(chan struct{})
	// Only on loopback does a refused probe mean an exit. Elsewhere it may come
	// from a firewall or an address translator that lets the connection through.
	if peer.to.IP.IsLoopback() {
		helpers.Go(func() {
			if peer.awaitRefusal(ctx, exitProbeInterval, exitProbeInterval) {
				c.notePeerExit()
				close(exited)
			}
		})
	}
	select {
	case <-c.closing:
	case <-ctx.Done():
		c.close()
	}

	var pipes sync.WaitGroup
	for i := range c.pipes {
		pipes.Go(c.pipes[i].finish)
	}
	finished := make(chan struct{})
	helpers.Go(func() {
		pipes.Wait()
		close(finished)
	})
	code := codeGivenUp
	select {
	case <-finished:
		code = codeDone
	case <-exited:
	case <-time.After(c.linger()):
	case <-ctx.Done():
		// Closing the transport first sends no CONNECTION_CLOSE, so a slow peer can still read
		// what it has been sent.
		_ = c.transport.Close()
	}
	_ = c.quic.CloseWithError(code, "") // always nil
}

func (c *conn) linger() time.Duration {
	if c.established.Load() {
		return linkLinger
	}
	return handshakeLinger
}

// notePeerExit makes reads report the end once they have taken what had arrived.
func (c *conn) notePeerExit() {
	c.peerExited.Store(true)
	for i := range c.pipes {
		c.pipes[i].limitRead()
	}
}

// finish ends the pipe's stream, and discards what arrives until the peer does too.
// It first waits for the reads and writes that the conn's closing has interrupted.
func (p *pipe) finish() {
	p.writing.Lock()
	_ = p.stream.Close() // fails only if the peer wants no more anyway
	p.writing.Unlock()

	p.reading.Lock()
	defer p.reading.Unlock()
	_ = p.stream.SetReadDeadline(time.Time{})
	_, _ = io.Copy(io.Discard, p.stream)
}
