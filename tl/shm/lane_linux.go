package shm

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/link/ring"
	"github.com/tagwire/tagwire/internal/sys/nofork"
	"github.com/tagwire/tagwire/tl"
)

// addressPrefix starts every listener's address. Go takes the @ to mean the
// abstract namespace.
const addressPrefix = "@tagwire-"

// The pause between dials to a listener whose backlog is full doubles from the
// first of these to the second.
const (
	firstDialPause = time.Millisecond
	lastDialPause  = 64 * time.Millisecond
)

type lane struct {
	listener net.Listener // nil if the lane only dials
	folder   *folder      // nil if the user has named none
}

var _ tl.Dialer = (*lane)(nil)

func open(config tl.Config) (tl.Lane, error) {
	// A sandbox that forbids memory files is better reported now than by every link.
	probe, err := createSegmentFile()
	if err != nil {
		return nil, err
	}
	closeDescriptor(probe)

	l, address := new(lane), addressPrefix+rand.Text()
	if !config.DialOnly {
		l.listener, err = net.Listen("unix", address)
		if err != nil {
			return nil, explainLimit(err)
		}
		nofork.Mark(l.listener)
	}
	if config.SocketDir != "" {
		if err := l.share(config.SocketDir, address); err != nil {
			return nil, errors.Join(fmt.Errorf("using TAGWIRE_SOCKET_DIR: %w", explainLimit(err)), l.Close())
		}
	}
	return l, nil
}

// share lets the lane dial through a folder as well, and be reached there if it listens.
func (l *lane) share(path, address string) (err error) {
	l.folder, err = openFolder(path, address)
	if err != nil || l.listener == nil {
		return err
	}
	both, err := watchFolder(l.listener, l.folder)
	if err == nil {
		l.listener = both
	}
	return err
}

func (*lane) Costs() tl.Costs {
	return tl.Costs{
		// This is between distant cores, with the protocol's work at both ends. It makes every
		// body eager, which measures faster than a rendezvous for near cores too.
		Latency:           900 * time.Nanosecond,
		Bandwidth:         20e9,
		MaxBody:           ring.MaxBody(narrowBulk),
		OneSidedBandwidth: 40e9,
		OneSidedSetup:     50 * time.Nanosecond,
		OneSidedCopies:    true,
	}
}

func (l *lane) Listener() net.Listener { return l.listener }

func (l *lane) Dial(ctx context.Context, address string) (net.Conn, error) {
	// An address comes from the peer, and must not lead to some other service.
	if !strings.HasPrefix(address, addressPrefix) {
		return nil, fmt.Errorf("%q is not the address of a shm lane", address)
	}
	var dialer net.Dialer
	for pause := firstDialPause; ; pause = min(2*pause, lastDialPause) {
		conn, err := dialer.DialContext(ctx, "unix", address)
		if errors.Is(err, unix.ECONNREFUSED) {
			if l.folder != nil {
				return l.folder.dial(ctx, address)
			}
			return nil, tl.ErrNotHere
		}
		if !errors.Is(err, unix.EAGAIN) {
			return conn, explainLimit(err)
		}
		// The backlog is full, and the kernel gives no notice when it has room.
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, fmt.Errorf("the peer has too many connections waiting: %w", context.Cause(ctx))
		}
	}
}

func (*lane) Link(ctx context.Context, conn net.Conn, dialed bool) (tl.Link, error) {
	// A link has its own copy of the descriptor, which Go's poller does not watch.
	defer conn.Close()
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, fmt.Errorf("the shm lane needs a Unix socket, not a %T", conn)
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	stop := context.AfterFunc(ctx, func() {
		_ = conn.SetDeadline(time.Unix(1, 0)) // fails only if Link has finished
	})
	defer stop()

	exchange := answer
	if dialed {
		exchange = offer
	}
	l, err := exchange(unixConn)
	switch {
	case err == nil:
		return l, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	default:
		return nil, err
	}
}

func (l *lane) Close() (err error) {
	if l.listener != nil {
		err = l.listener.Close()
	}
	if errors.Is(err, net.ErrClosed) {
		err = nil
	}
	if l.folder != nil {
		err = errors.Join(err, l.folder.close())
	}
	return err
}
