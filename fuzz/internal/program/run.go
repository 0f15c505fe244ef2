package program

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

// An environment is where workers run: on a real lane or in a simulation.
type environment interface {
	options() []worker.Option
	// connected is called once, when every endpoint has been made.
	connected(r *run)
	// quiesce is called after each call that may have given a worker something to do.
	quiesce()
	// advance lets the workers make some progress. turn counts the earlier calls in the
	// present wait. It reports false if the wait can never end.
	advance(turn int) bool
	pause()
	// stagger precedes a call that may set a timer.
	stagger()
	done(r *record) bool
	// cutLink cuts a link, if it can.
	cutLink(a, b int) bool
	isCut(a, b int) bool
}

// A run is a program under way.
type run struct {
	history
	env       environment
	ctx       context.Context // ends when the run is given up
	workers   []*worker.Worker
	ids       []tagmatch.PeerID
	endpoints [maxWorkers][maxWorkers]*endpoint.Endpoint
	remotes   [maxWorkers][maxWorkers][regionsEach]*endpoint.Remote
	inbound   inbound
	err       error // the first fault found; nothing waits after it
}

func (r *run) failf(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

// A Match is a receive and the send whose message it took.
type Match struct {
	Receive, Send Op
	Lost          bool // the bytes did not come
}

// execute returns the matches in the order of their receives.
func (p Program) execute(w environment) (matches []Match, err error) {
	ctx, giveUp := context.WithCancel(context.Background())
	r := &run{history: history{cut: w.isCut, evictionsFail: p.Network.Mover && !p.Network.Adapter}, env: w, ctx: ctx}
	defer func() {
		giveUp()
		err = errors.Join(err, r.release())
	}()
	r.connect(p)
	if r.err != nil {
		return nil, r.err
	}
	w.connected(r)
	for _, op := range p.Ops {
		r.do(op)
	}
	r.finish()
	if r.err == nil {
		r.err = r.check()
	}
	var all strings.Builder
	for _, rec := range r.records {
		fmt.Fprintf(&all, "\n\t%v", rec)
		if rec.receives() && rec.match != nil {
			matches = append(matches, Match{rec.Op, rec.match.Op, !rec.filled()})
		}
	}
	if r.err != nil {
		return nil, fmt.Errorf("%w\nthe history:%s", r.err, all.String())
	}
	return matches, nil
}

func (r *run) connect(p Program) {
	opts := append(r.env.options(),
		worker.WithSetting("EAGER_LIMIT", p.Settings.EagerLimit), worker.WithSetting("RENDEZVOUS", p.Settings.Rendezvous),
		worker.WithSetting("PIECE_SIZE", p.Settings.PieceSize), worker.WithSetting("UNEXPECTED_LIMIT", p.Settings.UnexpectedLimit))
	opts = append(opts, worker.WithMaxHandlers(maxHandlers))
	r.ids = make([]tagmatch.PeerID, p.Workers)
	for a := range p.Workers {
		w, err := worker.New(opts...)
		if err != nil {
			r.failf("%w", err)
			return
		}
		r.workers = append(r.workers, w)
		if p.Mixed {
			r.addHandlers(a)
			r.addRegions(a)
		}
		for b := range a {
			result := make(chan error, 1)
			go func() { result <- r.join(a, b) }()
			r.env.quiesce()
			r.await("a connection", func() bool { return len(result) > 0 })
			if r.err == nil {
				r.err = <-result
			}
			if r.err != nil {
				return
			}
			if p.Prepare != nil {
				p.Prepare(r.endpoints[a][b])
				p.Prepare(r.endpoints[b][a])
			}
		}
	}
}

func (r *run) join(a, b int) (err error) {
	r.endpoints[a][b], err = r.workers[a].Connect(r.ctx, r.workers[b].Address())
	if err != nil {
		return err
	}
	r.endpoints[b][a], err = r.workers[b].Accept(r.ctx)
	if err != nil {
		return err
	}
	r.ids[b], r.ids[a] = r.endpoints[a][b].Peer(), r.endpoints[b][a].Peer()
	return nil
}

// await collects results until reached holds.
func (r *run) await(what string, reached func() bool) {
	for turn := 0; r.err == nil; turn++ {
		r.collect()
		if reached() {
			return
		}
		if !r.env.advance(turn) {
			var pending []string
			for _, rec := range r.records {
				if rec.pending() {
					pending = append(pending, rec.String())
				}
			}
			r.failf("waited in vain for %s, with these pending:\n\t%s", what, strings.Join(pending, "\n\t"))
		}
	}
}

func (r *run) settle() {
	for _, rec := range r.records {
		r.receiveClaim(rec)
	}
	r.await("the operations that are sure to end", func() bool { return !r.any(r.mustEnd) })
}

// drain receives every message that is owed.
func (r *run) drain() {
	r.settle()
	for _, s := range slices.Clone(r.records) {
		// Messages whose sends were cancelled may come first.
		for tries := len(r.records); tries > 0 && r.owed(s) && r.err == nil; tries-- {
			r.do(Op{Kind: Recv, At: s.Peer, Peer: s.At, Size: s.Size})
			r.settle()
		}
		r.await(fmt.Sprintf("the message of #%d", s.started), func() bool { return !r.owed(s) })
	}
}

// finish closes the endpoints and then the workers. Each of those must end all the
// operations that depend on it.
func (r *run) finish() {
	r.drain()
	r.cancelBlockedCalls()
	for a := range r.workers {
		for b := range a {
			r.do(Op{Kind: Close, At: a, Peer: b})
		}
	}
	r.await("the endpoints to close", func() bool {
		return !r.any(func(rec *record) bool { return rec.pending() && !rec.AnySource })
	})
	r.drain() // after a successful Close its messages must arrive, even on a broken link
	r.closeRegions()
	for a := range r.workers {
		r.do(Op{Kind: CloseWorker, At: a})
	}
	r.await("the workers to close", func() bool { return !r.any((*record).pending) })
	for _, rec := range r.records {
		if r.err == nil && (!rec.buf.untouched() || !rec.reply.untouched()) {
			r.failf("%v: its buffer was written after Wait had returned", rec)
		}
	}
	for g := range r.allRegions {
		if r.err == nil && !g.memory.untouched() {
			r.failf("%v was written after its Close had returned", g)
		}
	}
}

// release frees what the run holds, however far it got.
func (r *run) release() (err error) {
	for _, w := range r.workers {
		_ = w.Close(r.ctx) // the result has been checked, or a fault has been found
	}
	for _, rec := range r.records {
		err = errors.Join(err, rec.buf.free(), rec.reply.free())
	}
	for g := range r.allRegions {
		err = errors.Join(err, g.memory.free())
	}
	return err
}
