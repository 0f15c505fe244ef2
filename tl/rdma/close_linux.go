package rdma

import (
	"errors"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// closeGrace is how long Close itself waits for the peer's device to confirm the last
	// frames. A sound one takes far less, so the process may usually exit at once.
	closeGrace = time.Millisecond
	// closeLimit is how long the lane goes on waiting, in the background.
	closeLimit = time.Second
)

// Close lets go of users' buffers at once. But a queue pair that is destroyed drops what it
// has not sent, so the one for frames may have to linger, and then the lane closes it later.
func (l *link) Close() error {
	if l.closed {
		return nil
	}
	l.closed = true
	if l.post(); l.err == nil && l.out.confirmed < l.out.sealed {
		l.out.sealLast(l.readyEpoch)
		l.post()
	}
	err := l.closeDataQPs()
	if await(closeGrace, l.drained) {
		return errors.Join(err, l.release())
	}
	l.lane.background.Go(func() {
		await(closeLimit, l.drained)
		if err := l.release(); err != nil {
			l.lane.config.Logger.Warn("cannot free all of a closed RDMA link", "error", err)
		}
	})
	return err
}

// drained reports whether every packet has reached the peer, or no more of them can.
func (l *link) drained() bool {
	l.takeCompletions()
	return l.out.confirmed == l.out.sealed || l.err != nil || l.hungUp.Load()
}

// release frees all that the link has but its paths, even if its set-up did not finish.
func (l *link) release() error {
	l.fail(net.ErrClosed)
	errs := []error{l.conn.Close()}
	l.watcher.Wait()
	if l.watchdog != nil {
		l.watchdog.Stop()
	}
	if l.qp != nil {
		// The pool's other links need the buffers that this one has filled.
		errs = append(errs, l.qp.Fail())
		for l.takeCompletions() {
			continue
		}
		l.in.discardAll()
		errs = append(errs, l.qp.Close(), l.in.pool.post(l.in.emptied))
	}
	if l.in.pool != nil {
		errs = append(errs, l.device.leavePool(l.in.pool, l.in.window))
	}
	if l.epoll >= 0 {
		errs = append(errs, unix.Close(l.epoll))
	}
	return errors.Join(append(errs, l.queue.close(), l.out.close())...)
}
