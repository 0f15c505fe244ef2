package bootstrap

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/tagwire/tagwire/internal/net/handshake"
)

// serve sees one rank through start-up.
//
// Once the rank has registered, ctx no longer interrupts: it ends only after
// the job is settled, and the rank must still be told the outcome. A deadline,
// set when the job fails, bounds that instead.
func (r *Root) serve(ctx context.Context, conn net.Conn, peer handshake.Hello) {
	var wg sync.WaitGroup
	defer wg.Wait()
	defer conn.Close()
	if peer.Purpose != purpose {
		return
	}
	g, err := greet(ctx, conn)
	if err != nil {
		r.log.Debug("a connection ended before it registered", "from", conn.RemoteAddr(), "error", err)
		return
	}
	if !r.job.register(g.entry, conn.RemoteAddr().String()) {
		late := failure{reason: "its ID has been used already, and each ID starts one job"}
		_ = g.send(kindFailure, late.encode()) // so short a write cannot block
		return
	}

	stays, moved, hungUp := make(event), make(event), make(event)
	wg.Go(func() {
		defer hungUp.fire()
		if r.dispatch(g) {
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
		r.job.told() // that is now for its parent to do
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
	r.job.told()
	<-r.job.informed

	// The rank hangs up first. Closing with unread data resets a connection, which
	// can destroy news before it is read.
	_ = conn.SetDeadline(time.Now().Add(grace))
	if g.send(kindEnd, nil) == nil {
		<-hungUp
	}
}

// A guest is a rank that has come to the root.
type guest struct {
	*channel
	entry Entry
	offer *parent // nil if it has made none
}

// greet reads the rank's offer and entry.
func greet(ctx context.Context, conn net.Conn) (g guest, err error) {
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

// dispatch sends a rank to its parent, if it has one, and reports whether it went.
func (r *Root) dispatch(g guest) bool {
	if g.offer == nil {
		return false
	}
	to, ok := r.job.place(*g.offer)
	message, err := to.encode()
	if !ok || err != nil {
		_ = g.send(kindStay, nil) // listen notices a broken connection
		return false
	}
	_ = g.send(kindMove, message) // and so does this read
	k, _, err := g.receive()
	if err == nil && k != kindMove && k != kindStay {
		err = errMalformed
	}
	if err != nil {
		r.job.lose(g.entry.Rank, loss(g.entry.Rank, err).how)
	}
	return k == kindMove
}

// listen passes on what a rank and those below it say, until its connection ends.
func (r *Root) listen(ch *channel, rank int) {
	for last := false; !last; {
		var news report
		switch news, last = hear(ch, rank); {
		case news.kind == kindGiveUp:
			r.giveUp(fmt.Sprintf("rank %d", news.rank))
		case news.kind == kindFailure:
			r.job.lose(news.rank, news.how)
		case !r.job.confirm(news.rank):
			r.job.lose(news.rank, loss(news.rank, errMalformed).how)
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
		case <-time.After(clashWindow):
		case <-r.job.settled:
		}
	}
	for _, message := range r.job.table {
		if r.job.settled.happened() || ch.send(kindTable, message) != nil {
			return
		}
	}
}
