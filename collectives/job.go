package collectives

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

// A job is one rank's worker and its view of the whole job. The job's first
// communicator shares it with those derived from that one. Ranks in it are ranks
// of that first communicator. The job's lock guards it, and them.
type job struct {
	worker  *worker.Worker
	notices *worker.Scope
	secret  []byte // the user's, which snapshots leave out
	card    []byte // what other ranks need to know of this one

	monitor  *bootstrap.MonitorConn // nil unless the launcher can ask; set before any communicator is made
	leaveJob func()                 // nil unless Init has made the job; set before it returns

	presence *presence // nil in a job of one process, and where the system has none

	rank            int
	members         []member
	ranks           map[tagmatch.PeerID]int
	comms           []*Comm             // that are open
	byContext       map[uint64]*Comm    // those, and those that are closing
	retired         map[uint64]struct{} // contexts that this rank has left
	contextsOffered uint64

	agreements agreements
	outcast    error // nil unless another rank has said that this one is dead
	accused    bool  // so has a rank, if only one that this one takes for dead

	forced       choice // for new communicators
	reproducible bool

	news news

	mu       sync.Mutex
	deferred []func() // see later
}

// A member is a rank of the job.
type member struct {
	id      tagmatch.PeerID
	address []byte
	place   place
	conn    *endpoint.Endpoint // nil until it is needed
	death   error              // nil unless it is known to have failed
	parting error              // why the connection to it ended, if it has
	partial []byte             // the first parts of a message of an agreement

	hostmate   bool // its presence socket was there at the start
	watched    bool // watchForExit is looking for that socket
	warned     bool // warnHostmate has told it that it is given up
	exited     bool // there is proof that it is gone for good
	shrunkAway bool // a Shrink has left it out

	typesNamed map[uint64]bool   // the element types whose names it has been sent, by ID
	typeNames  map[uint64]string // the names that it has sent
}

func newJob(c *config) (*job, error) {
	forced, err := parseChoice(c.Algorithm)
	if err != nil {
		return nil, fmt.Errorf("TAGWIRE_ALGORITHM: %w", err)
	}
	wk, err := c.newWorker()
	if err != nil {
		return nil, err
	}
	_, err1 := wk.Open(wk.Address())
	address, err2 := wk.Address().MarshalBinary()
	if err := errors.Join(err1, err2); err != nil {
		return nil, errors.Join(err, wk.Close(context.Background()))
	}
	j := &job{worker: wk, notices: wk.Scope(0), secret: c.Secret, card: c.place().card(address), news: newNews(), agreements: newAgreements(),
		byContext: map[uint64]*Comm{}, retired: map[uint64]struct{}{}, forced: forced, reproducible: c.Reproducible}
	j.notices.OnNotice(j.onNotice)
	j.notices.OnEnd(j.onEnd)
	return j, nil
}

// start returns the job's first communicator, and begins to connect to this
// rank's neighbours. It takes the lock itself.
func (j *job) start(rank int, cards [][]byte) (*Comm, error) {
	members, ranks, all := make([]member, len(cards)), map[tagmatch.PeerID]int{}, make([]int, len(cards))
	for r, card := range cards {
		m, err := parseCard(card)
		if err != nil {
			return nil, &RankError{Rank: r, Err: err}
		}
		members[r], ranks[m.id], all[r] = m, r, r
	}

	j.lock()
	defer j.unlock()
	j.rank, j.members, j.ranks = rank, members, ranks
	j.findHostmates()
	c := j.newComm(0, 0, all)
	for _, r := range neighbours(rank, len(all)) {
		j.conn(r)
	}
	return c, nil
}

// conn returns the connection to a rank, making it if need be. The job has an
// open communicator, so its worker is not closing.
func (j *job) conn(rank int) *endpoint.Endpoint {
	m := &j.members[rank]
	if m.conn == nil {
		var err error
		if m.conn, err = j.worker.Open(m.workerAddress()); err != nil {
			panic("collectives: connecting with an open worker to a checked address: " + err.Error())
		}
		if m.death != nil && !linked(m.conn) {
			m.conn.Fail(m.death)
		}
	}
	return m.conn
}

func (m *member) workerAddress() (a worker.Address) {
	_ = a.UnmarshalBinary(m.address) // parseCard has checked it
	return a
}

// linked reports whether an endpoint has ever reached its peer.
func linked(e *endpoint.Endpoint) bool { return len(e.Lanes()) > 0 }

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
		m := &c.job.members[rank]
		if _, err := c.job.worker.Connect(ctx, m.workerAddress()); err == nil {
			continue
		}
		if err := context.Cause(m.conn.Context()); err != nil {
			return c.explain(err)
		}
		missing = append(missing, rank)
	}
	if missing != nil {
		return fmt.Errorf("no connection yet to %s: %w", rankList(missing), fault.Ended(ctx))
	}
	return nil
}

// abort ends every connection without waiting and closes the worker. It takes
// the lock itself.
func (j *job) abort(cause error) {
	j.lock()
	j.comms = nil
	j.unlock()
	j.worker.Abort(cause)
	j.workerClosed()
}

// lock takes the job's lock. Callbacks take it too, so its holder must not wait for the worker.
func (j *job) lock() { j.mu.Lock() }

// lockUpToDate is lock for a caller that needs the news that has come so far.
func (j *job) lockUpToDate() {
	j.worker.RunCallbacks()
	j.lock()
}

// unlock runs what later has put off, and releases the lock.
func (j *job) unlock() {
	for len(j.deferred) > 0 && j.members != nil {
		f := j.deferred[0]
		j.deferred[0], j.deferred = nil, j.deferred[1:]
		f()
	}
	j.mu.Unlock()
}

// later has f run before the lock is released, but not before the ranks have met.
func (j *job) later(f func()) { j.deferred = append(j.deferred, f) }

// locked returns a function that calls f under the lock, for a callback or a timer.
func (j *job) locked(f func()) func() {
	return func() {
		j.lock()
		defer j.unlock()
		f()
	}
}

// rankList names some ranks, as in "ranks 3, 5-9". Of many, it names the first and counts them all.
func rankList(ranks []int) string {
	const maxRanges = 16
	return bootstrap.NameRanks(ranks, maxRanges)
}
