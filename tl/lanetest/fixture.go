package lanetest

import (
	"context"
	"log/slog"
	"net"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tagwire/tagwire/tl"
)

// signalTimeout is how long the suite waits before it calls a signal lost or a
// resource leaked. Its own tests, which expect those failures, shorten it.
var signalTimeout = patience

const (
	// patience is how long the suite waits for something that must happen. It is
	// long because only a broken lane makes the suite wait so long.
	patience = 30 * time.Second
	// checkLimit ends a check whose link stays busy and gets nowhere.
	checkLimit = 2 * time.Minute
	// shortWait is how long the suite gives something that may happen. No correct
	// lane fails if that is too short: the check just proves less.
	shortWait = 10 * time.Millisecond
)

// A fixture is two lanes and what one check has made with them. Its methods are
// called only on goroutines started by withFixture or the method together.
type fixture struct {
	t        *testing.T
	lanes    [2]tl.Lane // the first dials and the second accepts
	listener net.Listener
	costs    tl.Costs
	deadline time.Time

	failed context.Context // ends when the check has failed
	fail   context.CancelFunc

	mu       sync.Mutex
	cleanups []func()
}

func withFixture(t *testing.T, d tl.Driver, run func(*fixture)) {
	f := &fixture{t: t, deadline: time.Now().Add(checkLimit)}
	f.failed, f.fail = context.WithCancel(t.Context())
	defer f.fail()

	var check sync.WaitGroup
	check.Go(func() {
		f.open(d)
		run(f)
	})
	check.Wait()
	for _, cleanup := range slices.Backward(f.cleanups) {
		cleanup()
	}
}

func (f *fixture) cleanup(fn func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cleanups = append(f.cleanups, fn)
}

// fatalf is t.Fatalf for any of the check's goroutines. It stops the others too.
func (f *fixture) fatalf(format string, args ...any) {
	f.t.Helper()
	if f.failed.Err() == nil {
		f.t.Errorf(format, args...)
	}
	f.fail()
	runtime.Goexit()
}

func (f *fixture) must(what string, err error) {
	if err != nil {
		f.t.Helper()
		f.fatalf("%s: %v", what, err)
	}
}

// together runs the functions at once, and returns only if none has failed.
func (f *fixture) together(fns ...func()) {
	var running sync.WaitGroup
	for _, fn := range fns {
		running.Go(fn)
	}
	running.Wait()
	if f.failed.Err() != nil {
		runtime.Goexit()
	}
}

func (f *fixture) context() (context.Context, context.CancelFunc) {
	return context.WithTimeout(f.failed, patience)
}

func (f *fixture) open(d tl.Driver) {
	for i := range f.lanes {
		lane, err := d.Open(tl.Config{Logger: slog.New(slog.DiscardHandler)})
		f.must("Open", err)
		f.lanes[i] = lane
		f.cleanup(func() {
			if dialer, ok := lane.(tl.Dialer); ok {
				dialer.Listener().Close()
			}
			if err := lane.Close(); err != nil {
				f.t.Errorf("closing the lane: %v", err)
			}
		})
	}
	if _, ok := f.lanes[0].(tl.DeviceLane); ok {
		return
	}
	f.costs = f.lanes[0].Costs()
	if n := f.costs.MaxBody; n < tl.MinBody || n > tl.MaxBody {
		f.fatalf("Costs.MaxBody is %d, outside %d to %d", n, tl.MinBody, tl.MaxBody)
	}

	if dialer, ok := f.lanes[1].(tl.Dialer); ok {
		f.listener = dialer.Listener()
		return
	}
	var err error
	f.listener, err = net.Listen("tcp", "127.0.0.1:0")
	f.must("listening on loopback", err)
	f.cleanup(func() { f.listener.Close() })
}

func (f *fixture) dial(ctx context.Context, address string) (net.Conn, error) {
	if dialer, ok := f.lanes[0].(tl.Dialer); ok {
		return dialer.Dial(ctx, address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// connect returns the dialed and the accepted side of a new connection, which
// has carried a byte each way in place of the worker's handshake.
func (f *fixture) connect() (conns [2]net.Conn) {
	ctx, cancel := f.context()
	defer cancel()
	defer context.AfterFunc(ctx, func() { f.listener.Close() })()
	f.together(func() {
		conn, err := f.dial(ctx, f.listener.Addr().String())
		f.must("Dial", err)
		conns[0] = conn
		f.exchangeByte(conn, conn.Write, conn.Read)
	}, func() {
		conn, err := f.listener.Accept()
		f.must("Accept", err)
		conns[1] = conn
		f.exchangeByte(conn, conn.Read, conn.Write)
	})
	return conns
}

func (f *fixture) exchangeByte(conn net.Conn, steps ...func([]byte) (int, error)) {
	f.must("SetDeadline", conn.SetDeadline(time.Now().Add(patience)))
	for _, step := range steps {
		_, err := step([]byte{1})
		f.must("using a new connection", err)
	}
	f.must("SetDeadline", conn.SetDeadline(time.Time{}))
}

// link makes the two links of a connection.
func (f *fixture) link(conns [2]net.Conn) (links [2]tl.Link) {
	ctx, cancel := f.context()
	defer cancel() // a link must outlive it
	side := func(i int) func() {
		return func() {
			link, err := f.lanes[i].Link(ctx, conns[i], i == 0)
			f.must("Link", err)
			links[i] = link
		}
	}
	f.together(side(0), side(1))
	return links
}

// pair returns the dialing and the accepting end of a new, started link.
func (f *fixture) pair() (a, b *end) {
	links := f.link(f.connect())
	return f.start(links[0]), f.start(links[1])
}

// eachWay runs fn on two new links: from the dialing end, then towards it.
func (f *fixture) eachWay(fn func(from, to *end)) {
	fn(f.pair())
	a, b := f.pair()
	fn(b, a)
}
