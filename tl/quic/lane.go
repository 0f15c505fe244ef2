package quic

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/tagwire/tagwire/internal/link/stream"
	"github.com/tagwire/tagwire/tl"
)

func init() {
	tl.Register(tl.Driver{Name: "quic", Priority: 30, Confidential: true, Open: open})
}

const (
	// never turns a time limit of quic-go off. The worker decides when a silent peer has failed,
	// since it knows both sides' limits and whether this process was stopped.
	never = 10 * 365 * 24 * time.Hour
	// keepAlive holds a connection's place in firewalls and address translators when
	// heartbeats are off or far apart.
	keepAlive = 15 * time.Second
	// closeLinger is how long a closing lane waits for peers to take its last frames.
	closeLinger = time.Second
)

type lane struct {
	config   tl.Config
	listener *listener // nil if the lane only dials
	pool     stream.Pool

	life    context.Context // its end cuts every connection
	endLife context.CancelFunc
	conns   sync.WaitGroup
}

func open(c tl.Config) (tl.Lane, error) {
	l := &lane{config: withDefaults(c)}
	l.life, l.endLife = context.WithCancel(context.Background())
	if c.DialOnly {
		return l, nil
	}
	var err error
	l.listener, err = listen(l)
	if err != nil {
		l.endLife()
		return nil, err
	}
	return l, nil
}

func quicConfig(handshakeLimit time.Duration) *quic.Config {
	return &quic.Config{
		Versions:             []quic.Version{quic.Version1},
		HandshakeIdleTimeout: handshakeLimit,
		MaxIdleTimeout:       never,
		KeepAlivePeriod:      keepAlive,
		// The least that QUIC allows, which fits a path with IPv6's least MTU.
		InitialPacketSize: 1200,
		// Windows grow only as they are read, so a stranger gets the first of these.
		// The connection's holds both streams', so that neither can starve the other.
		InitialStreamReceiveWindow:     128 << 10,
		MaxStreamReceiveWindow:         8 << 20,
		InitialConnectionReceiveWindow: 20 << 20,
		MaxConnectionReceiveWindow:     20 << 20,
		MaxIncomingStreams:             streamCount,
		MaxIncomingUniStreams:          -1,
	}
}

func (*lane) Costs() tl.Costs {
	return tl.Costs{Latency: 50 * time.Microsecond, Bandwidth: 3e8, MaxBody: tl.MaxCopy, Streams: true}
}

func (l *lane) Listener() net.Listener {
	if l.listener == nil {
		return nil
	}
	return l.listener
}

// Link exchanges nothing: the connection has both its streams already.
func (l *lane) Link(ctx context.Context, conn net.Conn, _ bool) (tl.Link, error) {
	control, ok := conn.(*pipe)
	if !ok {
		conn.Close()
		return nil, fmt.Errorf("the quic lane cannot use a %T", conn)
	}
	if ctx.Err() != nil {
		conn.Close()
		return nil, context.Cause(ctx)
	}
	_ = control.SetDeadline(time.Time{}) // a stream takes any deadline
	control.conn.establish()
	return newLink(control.conn, &l.pool), nil
}

// Close gives connections that are still ending a moment to do so.
func (l *lane) Close() error {
	if l.listener != nil {
		l.listener.shut()
	}
	defer time.AfterFunc(closeLinger, l.endLife).Stop()
	l.conns.Wait()
	l.endLife()
	if l.listener == nil {
		return nil
	}
	return l.listener.release()
}
