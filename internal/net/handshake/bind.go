package handshake

import (
	"context"
	"net"
	"sync"
	"time"
)

// Bind makes the end of ctx interrupt reads and writes on conn, present and
// future, until release is called. If ctx ended first, release clears conn's
// deadline and returns ctx's cause. Calling release again repeats its result.
func Bind(ctx context.Context, conn net.Conn) (release func() error) {
	// Setting a deadline fails only on a closed connection, whose I/O has
	// ended already.
	interrupted := make(chan struct{})
	interrupt := func() {
		_ = conn.SetDeadline(time.Unix(1, 0))
		close(interrupted)
	}
	stop := func() bool { return false }
	if ctx.Err() != nil {
		interrupt() // AfterFunc would race with the caller's first I/O
	} else {
		stop = context.AfterFunc(ctx, interrupt)
	}
	return sync.OnceValue(func() error {
		if stop() {
			return nil
		}
		<-interrupted
		_ = conn.SetDeadline(time.Time{})
		return context.Cause(ctx)
	})
}
