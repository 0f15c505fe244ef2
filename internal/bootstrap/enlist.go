package bootstrap

import (
	"context"

	"github.com/tagwire/tagwire/internal/handshake"
	"github.com/tagwire/tagwire/internal/tcpnet"
)

// MaxAnswer is the length of the longest answer to a monitor.
const MaxAnswer = maxMessage - 4

// Enlist connects a rank to the [Monitor] in its ticket. From then on a goroutine sleeps
// until a question comes, and sends what answer returns, which is at most MaxAnswer bytes.
// ctx bounds the call alone. leave hangs up and waits for the goroutine; it may be called again.
func Enlist(ctx context.Context, t Ticket, rank int, n tcpnet.Network, answer func() []byte) (leave func(), err error) {
	t.Where.Port = t.Monitor
	l, err := dial(ctx, t.Lead(), n)
	if err != nil {
		return nil, err
	}
	release := handshake.Bind(ctx, l.conn)
	if err = l.sendNumbered(kindEnlist, uint32(rank), nil); err == nil {
		_, _, err = l.receiveNumbered(kindEnlist)
	}
	_ = release() // an interruption shows as a failed read or write
	if err != nil {
		l.conn.Close()
		return nil, err
	}

	done := make(event)
	go func() {
		defer done.fire()
		defer l.conn.Close()
		for {
			round, _, err := l.receiveNumbered(kindQuestion)
			if err != nil || l.sendNumbered(kindAnswer, round, answer()) != nil {
				return
			}
		}
	}()
	return func() {
		l.conn.Close()
		<-done
	}, nil
}
