package lanetest_test

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/tagwire/tagwire/internal/link/stream"
	"github.com/tagwire/tagwire/tl"
)

// A hookedLink is a sound stream link whose methods a fault can replace.
type hookedLink struct {
	sound *stream.Link
	start func(tl.Receiver)
	send  func(tl.Header, []byte) bool
	poll  func() (bool, error)
	flush func() bool
	arm   func() bool
}

func (l *hookedLink) Start(r tl.Receiver)             { l.start(r) }
func (l *hookedLink) Send(h tl.Header, b []byte) bool { return l.send(h, b) }
func (l *hookedLink) Poll() (bool, error)             { return l.poll() }
func (l *hookedLink) Flush() bool                     { return l.flush() }
func (l *hookedLink) Arm() bool                       { return l.arm() }
func (l *hookedLink) Close() error                    { return l.sound.Close() }

type streamLane struct {
	pool   stream.Pool
	damage func(*hookedLink)
}

func onStream(damage func(*hookedLink)) tl.Driver {
	return tl.Driver{Open: func(tl.Config) (tl.Lane, error) { return &streamLane{damage: damage}, nil }}
}

func (*streamLane) Close() error { return nil }

func (*streamLane) Costs() tl.Costs {
	return tl.Costs{Latency: time.Microsecond, Bandwidth: 1e9, MaxBody: tl.MaxBody}
}

func (l *streamLane) Link(_ context.Context, conn net.Conn, _ bool) (tl.Link, error) {
	s := stream.NewLink(stream.Relay(conn, &l.pool), &l.pool)
	link := &hookedLink{s, s.Start, s.Send, s.Poll, s.Flush, s.Arm}
	l.damage(link)
	return link, nil
}

func dropsFrame(l *hookedLink) {
	calls := 0
	l.send = func(h tl.Header, body []byte) bool {
		calls++
		return calls == 2 || l.sound.Send(h, body)
	}
}

func altersHeader(l *hookedLink) {
	l.send = func(h tl.Header, body []byte) bool {
		h.W2 &^= 1 << 63
		return l.sound.Send(h, body)
	}
}

// keepsBody holds a frame back until Flush, without copying it.
func keepsBody(l *hookedLink) {
	var held func() bool
	l.send = func(h tl.Header, body []byte) bool {
		if held != nil {
			return false
		}
		held = func() bool { return l.sound.Send(h, body) }
		return true
	}
	l.flush = func() bool {
		if held != nil && held() {
			held = nil
		}
		return l.sound.Flush() && held == nil
	}
}

type insatiable struct{ tl.Receiver }

func (r insatiable) Deliver(h tl.Header, body []byte) bool {
	r.Receiver.Deliver(h, body)
	return true
}

func ignoresMore(l *hookedLink) {
	l.start = func(r tl.Receiver) { l.sound.Start(insatiable{r}) }
}

// A placeKeeper asks for a frame's place only once.
type placeKeeper struct {
	tl.Receiver
	header tl.Header
	place  []byte
}

func (r *placeKeeper) Place(h tl.Header, n int) []byte {
	if h != r.header {
		r.header, r.place = h, r.Receiver.Place(h, n)
	}
	return r.place
}

func keepsPlace(l *hookedLink) {
	l.start = func(r tl.Receiver) { l.sound.Start(&placeKeeper{Receiver: r}) }
}

type deaf struct{ tl.Receiver }

func (deaf) Wake() {}

func neverWakes(l *hookedLink) {
	l.start = func(r tl.Receiver) { l.sound.Start(deaf{r}) }
}

func alwaysArms(l *hookedLink) {
	l.arm = func() bool {
		l.sound.Arm()
		return true
	}
}

func acceptsWhileStalled(l *hookedLink) {
	l.send = func(h tl.Header, body []byte) bool {
		return len(body) == 0 || l.sound.Send(h, body)
	}
}

func hidesEOF(l *hookedLink) {
	l.poll = func() (bool, error) {
		progressed, err := l.sound.Poll()
		if err != nil {
			err = errors.New("something went wrong")
		}
		return progressed, err
	}
}

func leaksGoroutine(*hookedLink) { go time.Sleep(time.Hour) }

// A memoryLink is what the self lane makes. The types below each spoil one.
type memoryLink interface {
	tl.Link
	tl.RemoteMemory
}

func onSelf(damage func(memoryLink) tl.Link) tl.Driver {
	return wrapSelf(func(link tl.Link) tl.Link { return damage(link.(memoryLink)) })
}

type shortReader struct{ memoryLink }

func (l shortReader) StartTransfer(t tl.Transfer, done tl.Completion) (bool, error) {
	if t.Access == tl.ReadAccess {
		t.Len = min(t.Len, tl.MaxCopy-8)
	}
	return l.memoryLink.StartTransfer(t, done)
}

func readsTooLittle(link memoryLink) tl.Link { return shortReader{link} }

type silentWriter struct{ memoryLink }

func (l silentWriter) StartTransfer(t tl.Transfer, done tl.Completion) (bool, error) {
	pending, err := l.memoryLink.StartTransfer(t, done)
	if t.Access == tl.WriteAccess {
		err = nil
	}
	return pending, err
}

func hidesErrors(link memoryLink) tl.Link { return silentWriter{link} }

type unclosable struct{ memoryLink }

func (unclosable) Close() error { return nil }

func neverCloses(link memoryLink) tl.Link { return unclosable{link} }
