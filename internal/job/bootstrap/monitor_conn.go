package bootstrap

import (
	"context"
	"sync"

	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

// MaxAnswer is the length of the longest answer to a monitor.
const MaxAnswer = maxMessage - 4

// A MonitorConn is a rank's connection to a [Monitor].
type MonitorConn struct {
	ch   *channel
	done event // its goroutine has ended

	mu       sync.Mutex // held until the report is written
	reported map[int]bool
}

// DialMonitor connects a rank to the [Monitor] named in t. It starts a goroutine that replies
// to each question with the result of answer, which is at most MaxAnswer bytes. ctx bounds
// only the dial.
func DialMonitor(ctx context.Context, t RootInfo, rank int, n tcpnet.Network, answer func() []byte) (*MonitorConn, error) {
	t.Where.Port = t.Monitor
	l, err := dial(ctx, t.Target(), n)
	if err != nil {
		return nil, err
	}
	release := handshake.Bind(ctx, l.conn)
	err = l.sendNumbered(kindRegister, uint32(rank), nil)
	if err == nil {
		_, err = l.receiveNumbered(kindRegister)
	}
	_ = release() // an interruption shows as a failed read or write
	if err != nil {
		l.conn.Close()
		return nil, err
	}

	e := &MonitorConn{ch: l, done: make(event), reported: map[int]bool{}}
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
func (e *MonitorConn) ReportCause(rank int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.reported[rank] {
		e.reported[rank] = true
		_ = e.ch.sendNumbered(kindCause, uint32(rank), nil) // the job runs as well without its monitor
	}
}

// ForgetCauses withdraws all that ReportCause has told the monitor.
func (e *MonitorConn) ForgetCauses() {
	e.mu.Lock()
	defer e.mu.Unlock()
	clear(e.reported)
	_ = e.ch.sendNumbered(kindRecovered, 0, nil) // the job runs as well without its monitor
}

// Leave hangs up and waits for the goroutine. It may be called again.
func (e *MonitorConn) Leave() {
	e.ch.conn.Close()
	<-e.done
}
