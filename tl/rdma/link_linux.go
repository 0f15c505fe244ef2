package rdma

import (
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tagwire/tagwire/internal/sys/verbs"
	"github.com/tagwire/tagwire/tl"
)

type link struct {
	lane     *lane
	receiver tl.Receiver
	epoll    int   // watches the channels of all the link's completion queues
	err      error // ends the link once the inbox is empty
	closed   bool

	// The watcher waits for conn to end.
	conn    net.Conn
	watcher sync.WaitGroup
	hungUp  atomic.Bool

	device    *device
	queue     queue
	qp        *verbs.QP
	in        inbox
	out       outbox
	gathering bool        // a frame has been accepted since the last Flush
	refused   bool        // the last Send found no room
	sentEpoch uint32      // of the last packet sent
	watchdog  *time.Timer // wakes the link so that Poll can detect a stalled data queue pair

	remoteMemory
}

var _ interface {
	tl.Flusher
	tl.Pollable
	tl.RemoteMemory
	tl.Registrar
	tl.Evictor
} = (*link)(nil)

func (l *link) Start(r tl.Receiver) {
	l.receiver, l.wake = r, r.Wake
	l.watchdog = time.AfterFunc(stallLimit, r.Wake)
	l.watchdog.Stop()
	l.watcher.Go(func() {
		// The peer sends nothing after the set-up, so any result means that the link has ended.
		_, _ = l.conn.Read(make([]byte, 1))
		l.hungUp.Store(true)
		r.Wake()
	})
}

// fail keeps the link's first error.
func (l *link) fail(err error) {
	if l.err == nil {
		l.err = err
	}
}

// Poll does not count a device's confirmations as progress: the worker would take them
// for signs of life, and a device goes on confirming for a process that has stopped.
func (l *link) Poll() (progressed bool, err error) {
	if l.in.count == 0 {
		// What the peer sent before it hung up is in the queue by now.
		hungUp := l.hungUp.Load()
		more := l.takeCompletions()
		if !more && hungUp {
			l.fail(io.EOF)
		}
	}
	progressed, err = l.in.deliver(l.receiver)
	if err != nil {
		l.err = err
	}
	if len(l.active) > 0 || l.unusable != nil {
		progressed = l.advance() || progressed
	}
	if l.err != nil && l.in.count == 0 {
		return progressed, l.err
	}
	if l.err == nil && l.in.worthReposting() {
		l.fail(l.in.repost())
	}
	l.sendUpdate()
	return progressed, nil
}

// takeCompletions handles a batch of completions of sends and receives, and reports whether
// there may be more.
func (l *link) takeCompletions() (more bool) {
	batch, err := l.queue.poll()
	l.fail(err)
	for i := range batch {
		wc := &batch[i]
		if wc.Status != verbs.Success {
			l.fail(l.requestError(wc.Status))
		}
		switch buffer := uint16(wc.ID); {
		case wc.ID&receiveID == 0:
			l.out.confirm(wc.ID)
		case l.err != nil:
			l.in.discard(buffer)
		default:
			l.fail(l.acceptPacket(buffer, l.in.pool.buffer(buffer)[:wc.Len]))
		}
	}
	return len(batch) == len(l.queue.batch)
}

// requestError returns the error for a request that failed.
func (l *link) requestError(status verbs.Status) error {
	switch {
	case status == verbs.LocalLength:
		return protocolError("a packet is longer than %d bytes", maxPacket)
	case l.hungUp.Load():
		return io.EOF
	}
	return fmt.Errorf("the queue pair on %s failed: %v", l.device.Name, status)
}

// acceptPacket acts on a packet's preamble, and queues its frames.
func (l *link) acceptPacket(buffer uint16, packet []byte) error {
	p, frames, err := parsePreamble(packet)
	switch {
	case err != nil:
	case p.last:
		err = io.EOF
	case l.out.credits+p.credits > maxWindow:
		err = protocolError("%d credits on top of %d are more than a window holds", p.credits, l.out.credits)
	default:
		l.out.credits += p.credits
		err = l.followEpoch(p)
	}
	if err != nil {
		l.in.discard(buffer)
		return err
	}
	return l.in.add(buffer, frames)
}

func (l *link) Arm() bool {
	l.fail(l.queue.arm())
	for l.takeCompletions() {
		continue // credits and the send queue's depth bound this
	}
	idle := l.armQueuePairs()
	if len(l.active) > 0 {
		l.watchdog.Reset(stallLimit)
	}
	l.sendUpdate()
	if l.refused && l.out.canBegin(spareCredit) {
		l.refused, idle = false, false
	}
	return idle && l.in.count == 0 && l.err == nil && !l.hungUp.Load()
}

func (l *link) Descriptor() (fd int, output bool) { return l.epoll, false }

func (l *link) Signalled() {
	if !l.closed {
		for q := range l.queues {
			l.fail(q.takeEvent())
		}
	}
}

// queues yields all the link's completion queues.
func (l *link) queues(yield func(*queue) bool) {
	if !yield(&l.queue) {
		return
	}
	for _, p := range l.queuePairs {
		if !yield(&p.queue) {
			return
		}
	}
}
