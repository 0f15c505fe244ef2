package fuzz_test

import (
	"bytes"
	"context"
	"encoding/gob"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tagwire/tagwire/fuzz"
	"github.com/tagwire/tagwire/tl"
)

func init() {
	tl.Register(tl.Driver{Name: "gob", Open: func(tl.Config) (tl.Lane, error) { return gobLane{}, nil }})
}

func TestOutsideLane(t *testing.T) { fuzz.Run(t, "gob") }

// A gobLane is written on the public packages alone, and has the shortest frames allowed.
type gobLane struct{}

func (gobLane) Close() error { return nil }

func (gobLane) Costs() tl.Costs {
	return tl.Costs{Latency: 20 * time.Microsecond, Bandwidth: 1e8, MaxBody: tl.MinBody}
}

func (gobLane) Link(_ context.Context, conn net.Conn, _ bool) (tl.Link, error) {
	return &gobLink{conn: conn, in: make(chan gobFrame, 64), out: make(chan gobFrame, 64)}, nil
}

type gobFrame struct {
	Header tl.Header
	Body   []byte
	err    error // ends the link
}

// A gobLink has one goroutine for each direction.
type gobLink struct {
	conn     net.Conn
	in, out  chan gobFrame
	receiver tl.Receiver
	unsent   atomic.Int32
	woken    atomic.Bool // something has happened since the last Poll
	flushing bool
	err      error
	writer   sync.WaitGroup
}

func (l *gobLink) Start(r tl.Receiver) {
	l.receiver = r
	wake := func() { l.woken.Store(true); r.Wake() }
	go func() {
		defer close(l.in)
		for decoder, f := gob.NewDecoder(l.conn), (gobFrame{}); f.err == nil; wake() {
			f = gobFrame{}
			f.err = decoder.Decode(&f)
			l.in <- f
		}
	}()
	l.writer.Go(func() {
		encoder := gob.NewEncoder(l.conn)
		for f := range l.out {
			_ = encoder.Encode(f) // the reader finds out too
			l.unsent.Add(-1)
			wake()
		}
	})
}

func (l *gobLink) Send(h tl.Header, body []byte) bool {
	if l.flushing || len(l.out) == cap(l.out) {
		return false
	}
	l.unsent.Add(1)
	l.out <- gobFrame{Header: h, Body: bytes.Clone(body)}
	return true
}

func (l *gobLink) Flush() bool {
	l.flushing = l.unsent.Load() > 0
	return !l.flushing
}

func (l *gobLink) Poll() (bool, error) {
	progressed := l.woken.Swap(false)
	if l.err == nil && len(l.in) > 0 {
		f := <-l.in
		if progressed, l.err = true, f.err; l.err == nil {
			l.receiver.Deliver(f.Header, f.Body)
		}
	}
	return progressed, l.err
}

func (l *gobLink) Arm() bool { return !l.woken.Load() && len(l.in) == 0 && l.err == nil }

func (l *gobLink) Close() error {
	close(l.out)
	_ = l.conn.SetWriteDeadline(time.Now().Add(time.Second))
	l.writer.Wait()
	err := l.conn.Close()
	if l.receiver != nil {
		for range l.in {
			continue // lets the reader end
		}
	}
	return err
}
