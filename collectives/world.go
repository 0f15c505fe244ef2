package collectives

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tagwire/tagwire/internal/bootstrap"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/peer"
	"github.com/tagwire/tagwire/internal/progress"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

// A world is one rank's worker and its view of the whole job. The job's first
// communicator shares it with those derived from that one. Ranks in it are ranks
// of that first communicator. The hub's lock guards it, and them.
type world struct {
	worker *worker.Worker
	hub    *peer.Hub
	card   []byte // what other ranks need to know of this one

	monitor  *bootstrap.Enlistment // nil unless the launcher can ask; set before any communicator is made
	leaveJob func()                // nil unless Init has made the world; set before it returns

	presence *presence // nil in a job of one process, and where the system has none

	rank            int
	members         []member
	ranks           map[tagmatch.PeerID]int
	comms           []*Comm             // that are open
	byContext       map[uint32]*Comm    // those, and those that are closing
	retired         map[uint32]struct{} // contexts that this rank has left
	contextsOffered int

	agreements agreements
	outcast    error // nil unless another rank has said that this one is dead
	accused    bool  // so has a rank, if only one that this one takes for dead

	forced       choice // for new communicators
	reproducible bool

	// The world is a source of the hub's engine, so that what is learnt during
	// delivery is acted on straight after it.
	entry  progress.Entry
	events []func()
	ready  []task // that can go on
	news   news
}

// A task is work that is done in turns, such as a stream or a conclusion of a call.
type task interface{ resume() }

// A member is a rank of the job.
type member struct {
	id      tagmatch.PeerID
	address []byte
	place   place
	conn    *peer.Conn // nil until it is needed
	death   error      // nil unless it is known to have failed
	parting error      // why the connection to it ended, if it has
	partial []byte     // the first parts of a message of an agreement

	hostmate   bool // its presence socket was there at the start
	watched    bool // watchForExit is looking for that socket
	warned     bool // warnHostmate has told it that it is given up
	exited     bool // there is proof that it is gone for good
	shrunkAway bool // a Shrink has left it out

	typesNamed map[uint64]bool   // the element types whose names it has been sent, by ID
	typeNames  map[uint64]string // the names that it has sent
}

func newWorld(c *config) (*world, error) {
	forced, err := parseChoice(c.Algorithm)
	if err != nil {
		return nil, fmt.Errorf("TAGWIRE_ALGORITHM: %w", err)
	}
	wk, err := c.newWorker()
	if err != nil {
		return nil, err
	}
	own, err1 := wk.Open(wk.Address())
	address, err2 := wk.Address().MarshalBinary()
	if err := errors.Join(err1, err2); err != nil {
		return nil, errors.Join(err, wk.Close(context.Background()))
	}
	w := &world{worker: wk, hub: (*peer.Conn)(own).Hub(), card: c.place().card(address), news: newNews(), agreements: newAgreements(),
		byContext: map[uint32]*Comm{}, retired: map[uint32]struct{}{}, forced: forced, reproducible: c.Reproducible}
	w.entry.Source = w
	w.hub.Lock()
	defer w.hub.Unlock()
	w.hub.Lease(w)
	return w, nil
}

// start returns the job's first communicator, and begins to connect to this
// rank's neighbours. It takes the lock itself.
func (w *world) start(rank int, cards [][]byte) (*Comm, error) {
	members, ranks, all := make([]member, len(cards)), map[tagmatch.PeerID]int{}, make([]int, len(cards))
	for r, card := range cards {
		m, err := parseCard(card)
		if err != nil {
			return nil, &RankError{Rank: r, Err: err}
		}
		members[r], ranks[m.id], all[r] = m, r, r
	}

	w.hub.Lock()
	defer w.hub.Unlock()
	w.rank, w.members, w.ranks = rank, members, ranks
	w.findHostmates()
	c := w.newComm(0, 0, all)
	w.hub.Add(&w.entry)
	for _, r := range neighbours(rank, len(all)) {
		w.conn(r)
	}
	return c, nil
}

// conn returns the connection to a rank, making it if need be. The world has an
// open communicator, so its worker is not closing.
func (w *world) conn(rank int) *peer.Conn {
	m := &w.members[rank]
	if m.conn == nil {
		var err error
		if m.conn, err = w.hub.Connect(m.address); err != nil {
			panic("collectives: connecting with an open worker to a checked address: " + err.Error())
		}
		if m.death != nil && m.conn.Lane() == "" {
			m.conn.Fail(m.death)
		}
	}
	return m.conn
}

// neighbours returns the ranks that are a power of two away, either way round.
// They are connected from the start: so each rank's death is seen by several
// others, and the news finds a way round further deaths.
func neighbours(rank, n int) (ranks []int) {
	for d := 1; d < n; d *= 2 {
		ranks = append(ranks, (rank+d)%n, (rank-d+n)%n)
	}
	slices.Sort(ranks)
	return slices.Compact(ranks)
}

// awaitNeighbours is for the job's first communicator. It needs no lock.
func (c *Comm) awaitNeighbours(ctx context.Context) error {
	var missing []int
	for _, rank := range neighbours(c.rank, c.Size()) {
		conn := c.world.members[rank].conn
		select {
		case <-conn.Ready():
		case <-conn.Context().Done():
		case <-ctx.Done():
		}
		select {
		case <-conn.Ready():
		default:
			if err := context.Cause(conn.Context()); err != nil {
				return c.explain(err)
			}
			missing = append(missing, rank)
		}
	}
	if missing != nil {
		return fmt.Errorf("no connection yet to %s: %w", rankList(missing), fault.Ended(ctx))
	}
	return nil
}

// abort ends every connection without waiting and closes the worker. It takes
// the lock itself.
func (w *world) abort(cause error) {
	w.hub.Lock()
	w.comms = nil
	for _, conn := range slices.Collect(w.hub.Conns()) {
		conn.Abort(cause)
	}
	w.hub.Unlock()
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = w.closeWorker(ended) // all that it could report is this abort
}

// later has f run soon, outside delivery and in order.
func (w *world) later(f func()) {
	w.events = append(w.events, f)
	w.hub.Heat(&w.entry)
}

// requeue has t resumed once the links have had a turn.
func (w *world) requeue(t task) {
	w.ready = append(w.ready, t)
	w.hub.Heat(&w.entry)
}

// catchUp runs what later has put off.
func (w *world) catchUp() {
	for len(w.events) > 0 && w.members != nil {
		f := w.events[0]
		w.events[0], w.events = nil, w.events[1:]
		f()
	}
}

// Poll implements progress.Source.
func (w *world) Poll() bool {
	if w.Arm() {
		return false
	}
	w.catchUp()
	n := len(w.ready) // those that become ready meanwhile wait until the links have had a turn
	for i := range n {
		w.ready[i].resume()
	}
	w.ready = slices.Delete(w.ready, 0, n)
	w.hub.Cool(&w.entry) // a second hot source would keep the next call from dashing
	return true
}

// Arm implements progress.Source.
func (w *world) Arm() bool { return len(w.events) == 0 && len(w.ready) == 0 }

// Signalled implements progress.Source.
func (*world) Signalled() {}

// rankList names some ranks, as in "ranks 3, 5-9". Of many, it names the first and counts them all.
func rankList(ranks []int) string {
	const maxRanges = 16
	return bootstrap.NameRanks(ranks, maxRanges)
}
