package bootstrap

import (
	"context"
	"sync"

	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

// MaxAnswer is the length of the longest answer to a monitor.
const MaxAnswer = maxMessage - 4

// An Enlistment is a rank's connection to a [Monitor].
type Enlistment struct {
	ch   *channel
	done event // its goroutine has ended

	mu       sync.Mutex // held until the report is written
	reported map[int]bool
}

// Enlist connects a rank to the [Monitor] in its ticket. From then on a goroutine sleeps
// until a question comes, and sends what answer returns, which is at most MaxAnswer bytes.
// ctx bounds the call alone.
func Enlist(ctx context.Context, t Ticket, rank int, n tcpnet.Network, answer func() []byte) (*Enlistment, error) {
	t.Where.Port = t.Monitor
	l, err := dial(ctx, t.Lead(), n)
	if err != nil {
		return nil, err
	}
	release := handshake.Bind(ctx, l.conn)
	if err = l.sendNumbered(kindEnlist, uint32(rank), nil); err == nil {
		_, err = l.receiveNumbered(kindEnlist)
	}
	_ = release() // an interruption shows as a failed read or write
	if err != nil {
		l.conn.Close()
		return nil, err
	}

	e := &Enlistment{ch: l, done: make(event), reported: map[int]bool{}}
	go func() {
		defer e.done.fire()
		defer l.conn.Close()
		for {
			round, err := l.receiveNumbered(kindQuestion)
			if err != nil || l.sendNumbered(kindAnswer, round, answer()) != nil {
				return
			}
		}
	}()
	return e, nil
}

// ReportCause tells the monitor that an operation has failed because of another rank.
// Once it returns, the monitor will hear that even if this process exits.
func (e *Enlistment) ReportCause(rank int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.reported[rank] {
		e.reported[rank] = true
		_ = e.ch.sendNumbered(kindCause, uint32(rank), nil) // the job runs as well without its monitor
	}
}

// Leave hangs up and waits for the goroutine. It may be called again.
func (e *Enlistment) Leave() {
	e.ch.conn.Close()
	<-e.done
}
