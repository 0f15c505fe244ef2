package collectives

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tagwire/tagwire/collectives/internal/membership"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

// A job is one rank's worker and its view of the whole job. The job's first communicator shares
// it with those derived from that one. A member is a rank of that first communicator.
type job struct {
	// These are set before the first communicator is returned, and never change.
	worker       *worker.Worker
	notices      *worker.Scope
	config       config          // for the jobs that grow from this one
	payload      []byte          // what other ranks need to know of this one
	forced       algorithmChoice // the first communicator's algorithms
	reproducible bool
	launcher     *launcher
	made         time.Time
	self         int
	lineage      []lineage // by member
	grown        bool      // the job was made by Grow or Restore
	newcomer     bool      // it was, and this rank was not among those that called it

	// mu is "the lock" in this package's comments. It guards the fields below, and whatever changes
	// in communicators. Callbacks take it, so its holder must not wait for the worker.
	mu         sync.Mutex
	membership *membership.Machine // nil until the ranks have met
	members    []member
	memberOf   map[tagmatch.PeerID]int
	early      []func()         // inputs that came before the ranks had met
	comms      map[uint64]*Comm // by context: those that are open or closing
	presence   *presence        // nil in a job of one process, and where the system has none

	// operatorMu keeps the rank from running users' operators on two goroutines at once. Its
	// holder takes no other lock.
	operatorMu sync.Mutex
}

// A member is a rank of the job.
type member struct {
	id       tagmatch.PeerID
	address  []byte
	place    place
	endpoint *endpoint.Endpoint // nil until it is needed
	presence presenceState
	types    typeNames
}

func (m *member) workerAddress() (a worker.Address) {
	_ = a.UnmarshalBinary(m.address) // parsePayload has checked it
	return a
}

func newJob(c *config, l *launcher) (*job, error) {
	forced, err := parseChoice(c.Algorithm)
	if err != nil {
		return nil, fmt.Errorf("TAGWIRE_ALGORITHM: %w", err)
	}
	w, err := c.newWorker()
	if err != nil {
		return nil, err
	}
	_, openErr := w.Open(w.Address())
	address, addressErr := w.Address().MarshalBinary()
	if err := errors.Join(openErr, addressErr); err != nil {
		return nil, errors.Join(err, w.Close(context.Background()))
	}
	j := &job{
		worker: w, notices: w.Scope(0), config: *c, launcher: l, made: time.Now(), payload: c.place().payload(address),
		forced: forced, reproducible: c.Reproducible, comms: map[uint64]*Comm{},
	}
	j.notices.OnNotice(func(from *endpoint.Endpoint, body []byte) { j.whenStarted(func() { j.onNotice(from, body) }) })
	j.notices.OnEnd(func(e *endpoint.Endpoint) { j.whenStarted(func() { j.onEnd(e) }) })
	l.add(j)
	return j, nil
}

// start returns the job's first communicator, and begins to connect to this
// rank's neighbours. It takes the lock itself.
func (j *job) start(rank int, payloads [][]byte) (*Comm, error) {
	members, memberOf := make([]member, len(payloads)), map[tagmatch.PeerID]int{}
	for r, payload := range payloads {
		m, err := parsePayload(payload)
		if err != nil {
			return nil, &RankError{Rank: r, Err: err}
		}
		if other, taken := memberOf[m.id]; taken {
			return nil, fmt.Errorf("ranks %d and %d have the same identity, so they cannot be told apart", other, r)
		}
		members[r], memberOf[m.id] = m, r
	}

	j.lock()
	defer j.unlock()
	j.self, j.members, j.memberOf = rank, members, memberOf
	for r, m := range members {
		j.lineage = append(j.lineage, j.config.growth.lineageOf(r, m.id))
		j.grown = j.grown || m.place.growing
	}
	j.newcomer = j.grown && j.config.growth == nil
	j.findPresences()
	j.membership = membership.New(rank, rankList)
	j.membership.Start(len(members))
	j.applyOutputs()
	for _, input := range j.early {
		input()
	}
	j.early = nil
	return j.comms[0], nil
}

// whenStarted calls input under the lock: at once, or as soon as the ranks have met.
func (j *job) whenStarted(input func()) {
	j.lock()
	defer j.unlock()
	if j.membership == nil {
		j.early = append(j.early, input)
	} else {
		input()
	}
}

// awaitNeighbours waits for the endpoints that start has opened. c is the first
// communicator. It takes the lock itself.
func (j *job) awaitNeighbours(ctx context.Context, c *Comm) error {
	var missing []int
	for _, rank := range membership.Neighbours(c.rank, c.Size()) {
		j.lock()
		m := j.members[rank]
		j.unlock()
		_, err := j.worker.Connect(ctx, m.workerAddress())
		if err == nil {
			continue
		}
		if err := context.Cause(m.endpoint.Context()); err != nil {
			return c.explain(err)
		}
		missing = append(missing, rank)
	}
	if missing != nil {
		return fmt.Errorf("no connection yet to %s: %w", rankList(missing), fault.Ended(ctx))
	}
	return nil
}

// close closes the worker. It takes the lock itself.
func (j *job) close(ctx context.Context) error {
	defer j.release()
	return j.worker.Close(ctx)
}

// abort ends every endpoint without waiting and closes the worker. It takes the lock itself.
func (j *job) abort(cause error) {
	j.lock()
	if j.membership != nil {
		j.membership.Stop()
	}
	j.unlock()
	j.worker.Abort(cause)
	j.release()
}

// release closes the presence socket and lets go of the launcher, after the worker has closed.
// Until then the launcher can diagnose a close that is stuck.
func (j *job) release() {
	j.lock()
	j.presence.close()
	j.presence = nil
	j.unlock()
	j.launcher.remove(j)
}

func (j *job) lock()   { j.mu.Lock() }
func (j *job) unlock() { j.mu.Unlock() }

// lockUpToDate runs the callbacks of the notices that have come so far, and then takes the lock.
// A callback must not call it.
func (j *job) lockUpToDate() {
	j.worker.RunCallbacks()
	j.lock()
}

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
