package bootstrap

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/tagwire/tagwire/internal/handshake"
	"github.com/tagwire/tagwire/internal/tcpnet"
)

// serve sees one rank through start-up.
//
// Once the rank has registered, ctx no longer interrupts: it ends only after
// the job is settled, and the rank must still be told the outcome. A deadline,
// set when the job settles, bounds that instead.
func (r *Root) serve(ctx context.Context, conn net.Conn, peer handshake.Hello) {
	var wg sync.WaitGroup
	defer wg.Wait()
	defer conn.Close()
	if peer.Purpose != purpose {
		return
	}
	ch, e, err := r.greet(ctx, conn)
	if err != nil {
		r.log.Debug("a connection ended before it registered", "from", conn.RemoteAddr(), "error", err)
		return
	}
	if !r.job.register(e, conn.RemoteAddr().String()) {
		late := failure{reason: "its ID has been used already, and each ID starts one job"}
		_ = ch.send(kindFailure, late.encode()) // the first write cannot block
		return
	}

	hungUp := make(chan struct{})
	wg.Go(func() {
		defer close(hungUp)
		r.listen(ch, e.Rank)
	})
	wg.Go(func() {
		<-r.job.settled
		_ = conn.SetDeadline(time.Now().Add(grace))
	})
	r.sendTable(ch)
	<-r.job.settled
	if r.job.failure == nil {
		return
	}

	_ = ch.send(kindFailure, r.job.failure.encode()) // the rank may be the one that is gone
	r.job.told()
	<-r.job.informed
	// Closing with unread data resets the connection, which can destroy the
	// news before it is read. So let the rank close first.
	if tcp, ok := conn.(*net.TCPConn); ok && tcp.CloseWrite() == nil {
		<-hungUp
	}
}

// greet opens the channel and reads the rank's entry.
func (r *Root) greet(ctx context.Context, conn net.Conn) (*channel, Entry, error) {
	release := handshake.Bind(ctx, conn)
	defer release() //nolint:errcheck // an interruption shows as a failed read or write
	ch, err := openToRank(conn, r.ticket.Key)
	if err != nil {
		return nil, Entry{}, err
	}
	k, message, err := ch.receive()
	if err != nil {
		return nil, Entry{}, err
	}
	if k != kindEntry {
		return nil, Entry{}, errMalformed
	}
	e, err := decodeEntry(message)
	return ch, e, err
}

// listen passes on what a registered rank says, until its connection ends.
func (r *Root) listen(ch *channel, rank int) {
	for {
		k, _, err := ch.receive()
		switch {
		case tcpnet.Cut(err):
			r.job.lose(rank, "exited or lost its connection after it had registered")
			return
		case err != nil:
			r.job.lose(rank, fmt.Sprintf("lost its connection after it had registered: %v", err))
			return
		case k == kindGiveUp:
			r.job.giveUp(fmt.Sprintf("rank %d", rank))
		case k == kindConfirm && r.job.confirm(rank):
		default:
			r.job.lose(rank, "sent a message out of turn")
			return
		}
	}
}

// sendTable waits for the table and sends it, unless the job fails first. A
// write fails only on a broken connection, which listen reports.
func (r *Root) sendTable(ch *channel) {
	select {
	case <-r.job.full:
	case <-r.job.settled:
		return
	}
	for _, message := range r.job.table {
		if r.job.settled.happened() || ch.send(kindTable, message) != nil {
			return
		}
	}
}
