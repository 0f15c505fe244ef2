package bootstrap

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/tagwire/tagwire/internal/net/handshake"
)

// serve handles one rank's connection.
func (r *Root) serve(ctx context.Context, conn net.Conn, peer handshake.Hello) {
	defer conn.Close()
	if peer.Purpose != purpose {
		return
	}
	g, err := readEntry(ctx, conn)
	if err != nil {
		r.log.Debug("a connection ended before it registered", "from", conn.RemoteAddr(), "error", err)
		return
	}
	if !r.job.register(g.entry, conn.RemoteAddr().String()) {
		late := failure{reason: "its ID has been used already, and each ID starts one job"}
		_ = g.send(kindFailure, late.encode()) // so short a write cannot block
		return
	}
	r.attend(g)
}

// attend serves a rank that has registered, and closes its connection. It takes no context, since
// the rank must be sent the outcome even if the root is stopping. A deadline, set when the job
// fails, bounds that instead.
func (r *Root) attend(g rankConn) {
	conn := g.conn
	var wg sync.WaitGroup
	defer wg.Wait()
	defer conn.Close()
	stays, moved, hungUp := make(event), make(event), make(event)
	wg.Go(func() {
		defer hungUp.fire()
		if r.redirect(g) {
			moved.fire()
			return
		}
		r.job.hold()
		stays.fire()
		r.listen(g.channel, g.entry.Rank)
	})
	wg.Go(func() {
		select {
		case <-r.job.settled:
			if r.job.failure != nil {
				_ = conn.SetDeadline(time.Now().Add(grace))
			}
		case <-moved:
		}
	})
	select {
	case <-moved:
		r.job.markNotified() // its parent will send it the outcome
		return
	case <-stays:
		r.sendTable(g.channel)
	case <-r.job.settled:
	}
	<-r.job.settled

	// The rank may be gone, so writes may fail. After a start they cannot block,
	// because it has read all that came before.
	if r.job.failure == nil {
		_ = g.send(kindStart, nil)
	} else {
		_ = g.send(kindFailure, r.job.failure.encode())
	}
	r.job.markNotified()
	<-r.job.allNotified

	// Wait for the rank to hang up first. Closing with unread data resets a connection, which
	// can discard messages that the rank has not read.
	_ = conn.SetDeadline(time.Now().Add(grace))
	if g.send(kindEnd, nil) == nil {
		<-hungUp
	}
}

// A rankConn is the root's end of one rank's connection.
type rankConn struct {
	*channel
	entry Entry
	offer *parent // nil if it has made none
}

// readEntry reads the rank's offer and entry.
func readEntry(ctx context.Context, conn net.Conn) (g rankConn, err error) {
	release := handshake.Bind(ctx, conn)
	defer release() //nolint:errcheck // an interruption shows as a failed read or write
	g.channel = &channel{conn: conn}
	for {
		k, message, err := g.receive()
		switch {
		case err != nil:
			return g, err
		case k == kindEntry:
			g.entry, err = decodeEntry(message)
			return g, err
		case k != kindOffer || g.offer != nil:
			return g, errMalformed
		}
		offer, err := decodeParent(message)
		if err != nil {
			return g, err
		}
		g.offer = &offer
	}
}

// redirect sends a rank to its parent, if it has one, and reports whether it went.
func (r *Root) redirect(g rankConn) bool {
	if g.offer == nil {
		return false
	}
	to, ok := r.job.place(*g.offer)
	message, err := to.encode()
	if !ok || err != nil {
		_ = g.send(kindStay, nil) // listen notices a broken connection
		return false
	}
	_ = g.send(kindMove, message) // the read below reports a broken connection
	k, _, err := g.receive()
	if err == nil && k != kindMove && k != kindStay {
		err = errMalformed
	}
	if err != nil {
		r.job.lose(g.entry.Rank, loss(g.entry.Rank, err).how)
	}
	return k == kindMove
}

// listen applies the reports of a rank and its descendants to the job, until the rank's
// connection ends.
func (r *Root) listen(ch *channel, rank int) {
	for last := false; !last; {
		var rep report
		rep, last = readReport(ch, rank)
		switch {
		case rep.kind == kindGiveUp:
			r.giveUp(fmt.Sprintf("rank %d", rep.rank))
		case rep.kind == kindFailure:
			r.job.lose(rep.rank, rep.how)
		case !r.job.confirm(rep.rank):
			r.job.lose(rep.rank, loss(rep.rank, errMalformed).how)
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
	if r.job.shared {
		select {
		case <-time.After(collisionWindow):
		case <-r.job.settled:
		}
	}
	for _, message := range r.job.table {
		if r.job.settled.happened() || ch.send(kindTable, message) != nil {
			return
		}
	}
}
