package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

// A relay makes a rank a parent in the tree. It forwards messages from the root to its
// children, and their reports towards the root. A nil relay has no children.
type relay struct {
	parent
	server *handshake.Server

	uplinkSet event    // up is set and fixed
	up        *channel // to the root or this rank's parent

	mu      sync.Mutex
	more    sync.Cond
	records []record // from the root, kept for children that connect late
	ended   bool     // no more will come
}

type record struct {
	kind    kind
	message []byte
}

// startRelay returns nil if the job is too small to need one, or the rank cannot
// listen. The root then keeps the rank's connection, as in a small job.
func startRelay(root Target, e Entry) *relay {
	if e.Size <= fanout {
		return nil
	}
	listen := ""
	if root.Loopback {
		listen = "127.0.0.1:0"
	}
	l, err := e.Network.Listen(listen)
	if err != nil {
		return nil
	}
	r := &relay{parent: parent{e.Rank, tcpnet.Locate(l)}, uplinkSet: make(event)}
	r.more.L = &r.mu
	r.server = handshake.Serve(l, root.Key, hello(0), nil, r.serve)
	return r
}

// offer tells the root that this rank can be a parent.
func (r *relay) offer(root *channel) error {
	if r == nil {
		return nil
	}
	message, err := r.encode()
	if err != nil {
		return err
	}
	return root.send(kindOffer, message)
}

// setUplink sets the channel on which reports are forwarded.
func (r *relay) setUplink(up *channel) {
	if r != nil {
		r.up = up
		r.uplinkSet.fire()
	}
}

// repeat queues a message for all children.
func (r *relay) repeat(k kind, message []byte) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.records = append(r.records, record{k, message})
	r.ended = k != kindTable
	r.more.Broadcast()
}

// finish sends the children the outcome of start-up, and waits until they have it.
func (r *relay) finish(err error) {
	if r == nil {
		return
	}
	switch f, failed := errors.AsType[*failure](err); {
	case err == nil:
		r.repeat(kindStart, nil)
	case failed:
		r.repeat(kindFailure, f.encode())
	default:
		lost := failure{reason: fmt.Sprintf("rank %d lost the job's root: %.500v", r.rank, err)}
		r.repeat(kindFailure, lost.encode())
	}
	r.server.Close()
}

// record waits for the i-th message from the root, and returns false after the last.
func (r *relay) record(i int) (record, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i == len(r.records) {
		if r.ended {
			return record{}, false
		}
		r.more.Wait()
	}
	return r.records[i], true
}

// serve handles one child's connection. ctx ends only after the last message is queued, and
// serve then has the grace period to deliver it.
func (r *relay) serve(ctx context.Context, conn net.Conn, peer handshake.Hello) {
	var wg sync.WaitGroup
	defer wg.Wait()
	defer conn.Close()
	if peer.Purpose != purpose {
		return
	}
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now().Add(grace)) })()
	ch := &channel{conn: conn}
	k, message, err := ch.receive()
	d := decoder{rest: message}
	child := int(d.uint32())
	if err != nil || k != kindAttach || d.err != nil || ch.send(kindAttach, nil) != nil {
		return
	}

	wg.Go(func() { r.forwardReports(ctx, ch, child) })
	for i := 0; ; i++ {
		next, ok := r.record(i)
		if !ok || ch.send(next.kind, next.message) != nil {
			return
		}
		if next.kind != kindTable {
			break
		}
	}
	// Wait for the child to hang up first. Closing with unread data resets a connection, which
	// can discard messages that the child has not read.
	if ch.send(kindEnd, nil) == nil {
		wg.Wait()
	}
}

func (r *relay) forwardReports(ctx context.Context, ch *channel, child int) {
	for last := false; !last; {
		var rep report
		rep, last = readReport(ch, child)
		select {
		case <-r.uplinkSet:
			_ = r.up.send(kindReport, rep.encode()) // this rank's own reads notice a broken connection
		case <-ctx.Done():
		}
	}
}
