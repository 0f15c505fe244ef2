package self

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"sync"

	"github.com/tagwire/tagwire/internal/link/heaplink"
	"github.com/tagwire/tagwire/tl"
)

// backlog is how many connections wait for Accept before a dial has to wait too.
const backlog = 64

// errNotHere cannot tell the two cases apart: names are random, so that no other
// process has the same one.
var errNotHere = errors.New("the peer is in another process, or has closed")

// listeners holds every open listener in the process.
var listeners struct {
	sync.Mutex
	byName map[address]*listener
}

// An address is a listener's name.
type address string

func (address) Network() string  { return laneName }
func (a address) String() string { return string(a) }

// A conn is one end of a connection.
type conn struct {
	net.Conn
	// links is shared by both ends, and makes the pair when first called.
	links func() (dialer, acceptor tl.Link)
}

type listener struct {
	name    address
	waiting chan *conn
	closed  chan struct{}
}

func listen() *listener {
	l := &listener{
		name:    address(rand.Text()),
		waiting: make(chan *conn, backlog),
		closed:  make(chan struct{}),
	}
	listeners.Lock()
	defer listeners.Unlock()
	if listeners.byName == nil {
		listeners.byName = make(map[address]*listener)
	}
	listeners.byName[l.name] = l
	return l
}

func (l *listener) Addr() net.Addr { return l.name }

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.waiting:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	listeners.Lock()
	defer listeners.Unlock()
	if listeners.byName[l.name] == l {
		delete(listeners.byName, l.name)
		close(l.closed)
		l.dropWaiting()
	}
	return nil
}

// dropWaiting closes the connections that will never be accepted.
func (l *listener) dropWaiting() {
	for {
		select {
		case c := <-l.waiting:
			c.Close()
		default:
			return
		}
	}
}

func dial(ctx context.Context, name string) (net.Conn, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	listeners.Lock()
	l := listeners.byName[address(name)]
	listeners.Unlock()
	if l == nil {
		return nil, errNotHere
	}

	near, far := net.Pipe()
	links := sync.OnceValues(heaplink.Pair)
	select {
	case l.waiting <- &conn{Conn: far, links: links}:
	case <-l.closed:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	select {
	case <-l.closed:
		// Close may have emptied the queue before this connection joined it.
		l.dropWaiting()
		near.Close()
		return nil, errNotHere
	default:
		return &conn{Conn: near, links: links}, nil
	}
}
