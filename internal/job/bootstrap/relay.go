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

// A relay is a rank's part as a parent. It repeats to its children what comes from
// above, and passes their reports up. A nil relay has no children.
type relay struct {
	parent
	server *handshake.Server

	placed event    // up is set and fixed
	up     *channel // to the root or this rank's parent

	mu      sync.Mutex
	more    sync.Cond
	records []record // from above, kept for children who come late
	ended   bool     // no more will come
}

type record struct {
	kind    kind
	message []byte
}

// startRelay returns nil if the job is too small to need one, or the rank cannot
// listen. The root then keeps the rank's connection, as in a small job.
func startRelay(root Lead, e Entry) *relay {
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
	r := &relay{parent: parent{e.Rank, tcpnet.Locate(l)}, placed: make(event)}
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

// place says where reports go.
func (r *relay) place(up *channel) {
	if r != nil {
		r.up = up
		r.placed.fire()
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

// finish tells the children how the exchange has ended, and waits until they know.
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

// record waits for the i-th message from above, and returns false after the last.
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

// serve sees one child through start-up. ctx ends only after the last record is
// queued, and then leaves a while to deliver it.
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

	wg.Go(func() { r.passUp(ctx, ch, child) })
	for i := 0; ; i++ {
		next, ok := r.record(i)
		if !ok || ch.send(next.kind, next.message) != nil {
			return
		}
		if next.kind != kindTable {
			break
		}
	}
	// The child hangs up first. Closing with unread data resets a connection, which
	// can destroy news before it is read.
	if ch.send(kindEnd, nil) == nil {
		wg.Wait()
	}
}

func (r *relay) passUp(ctx context.Context, ch *channel, child int) {
	for last := false; !last; {
		var news report
		news, last = hear(ch, child)
		select {
		case <-r.placed:
			_ = r.up.send(kindReport, news.encode()) // this rank's own reads notice a broken connection
		case <-ctx.Done():
		}
	}
}
