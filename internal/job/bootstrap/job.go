package bootstrap

import (
	"fmt"
	"sync"
)

// A job is the root's record of its ranks. It does no I/O.
//
// A job is settled once, as started or as failed. No rank returns from Join before that, so
// any error until then can still fail the job for every rank.
type job struct {
	capacity int  // the root's limit on descriptors
	shared   bool // another job may have been sent to the same root
	again    bool // the root holds another meeting if this one fails

	full        event // the job has started or failed; failure is final
	settled     event // it is settled, and every rank registered by then has been sent the outcome
	allNotified event // it has failed, and every rank has registered or exited
	allSeen     event // it has failed, and every rank has come or has exited
	table       [][]byte
	failure     *failure

	mu         sync.Mutex
	first      Entry // the others must agree with it
	size       int   // the largest that a rank has given
	members    map[int]*member
	seen       map[int]bool // ranks that have registered or exited
	tree       tree
	entries    int  // registrations
	collided   bool // it is shared, and has failed because a rank registered twice
	held       int  // ranks that stay connected to the root
	confirmed  int
	unnotified int // registrations that have not been sent the outcome
}

type member struct {
	payload   []byte
	from      string
	confirmed bool
}

// An event is a channel that is closed once: under a lock, or by one goroutine.
type event chan struct{}

func (e event) happened() bool {
	select {
	case <-e:
		return true
	default:
		return false
	}
}

func (e event) fire() {
	if !e.happened() {
		close(e)
	}
}

func newJob(capacity int) *job {
	return &job{
		capacity:    capacity,
		full:        make(event),
		settled:     make(event),
		allNotified: make(event),
		allSeen:     make(event),
		members:     map[int]*member{},
		seen:        map[int]bool{},
	}
}

// register records the entry of a rank at the address from, and reports false if the job has
// already started. After true, the caller must wait until the job is settled, send the rank
// the outcome, and call markNotified.
func (j *job) register(e Entry, from string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.settled.happened() && j.failure == nil {
		return false
	}
	if j.size == 0 {
		j.first = e
	}
	j.size = max(j.size, e.Size)
	j.seen[e.Rank] = true
	j.entries++
	j.unnotified++
	if j.settled.happened() {
		j.checkAllSeen()
		return true
	}
	if reason := j.conflict(e, from); reason != "" {
		j.collided = j.shared && j.members[e.Rank] != nil
		j.fail(&failure{reason: reason})
		return true
	}

	j.members[e.Rank] = &member{payload: e.Payload, from: from}
	if len(j.members) == j.size {
		payloads := make([][]byte, j.size)
		for rank, m := range j.members {
			payloads[rank] = m.payload
		}
		j.table = encodeTable(payloads)
		j.full.fire()
	}
	return true
}

// conflict says why the job cannot start with e in it, or returns "".
func (j *job) conflict(e Entry, from string) string {
	if m := j.members[e.Rank]; m != nil {
		return fmt.Sprintf("two processes claim rank %d, one from %s and one from %s", e.Rank, m.from, from) + collisionAdvice
	}
	if j.shared && e.Size != j.first.Size {
		return disagreement(j.first, e) + collisionAdvice
	}
	return disagreement(j.first, e)
}

// place assigns a rank its parent in the tree. A settled job assigns none.
func (j *job) place(offer parent) (parent, bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.settled.happened() {
		return parent{}, false
	}
	return j.tree.place(offer)
}

// hold records that a rank keeps its connection to the root. It fails the job if such
// connections take over three quarters of the descriptors; the rest are for handshakes and the
// rest of the process.
func (j *job) hold() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.held++
	if j.held > j.capacity-j.capacity/4 {
		j.fail(&failure{reason: fmt.Sprintf("its root needs a descriptor for each of %d ranks that cannot reach another, and the descriptor limit there is %d: raise it with ulimit -n",
			j.held, j.capacity)})
	}
}

// confirm records that a rank has the whole table. It reports false if the confirmation is out
// of turn.
func (j *job) confirm(rank int) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.settled.happened() {
		return true
	}
	m := j.members[rank]
	if !j.full.happened() || m == nil || m.confirmed {
		return false
	}
	m.confirmed = true
	j.confirmed++
	if j.confirmed == j.size {
		j.settled.fire()
	}
	return true
}

// lose records that a rank is gone; how completes a sentence about it.
func (j *job) lose(rank int, how string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.seen[rank] = true
	j.fail(&failure{reason: fmt.Sprintf("rank %d %.1000s", rank, how)})
}

// abandon fails the job for a reason that was found at another root.
func (j *job) abandon(f *failure) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.fail(&failure{reason: f.reason})
}

// giveUp fails the job because who, a rank or the root, has stopped waiting. refusals
// describes the connections that the root has refused, if any; they may be the missing ranks.
func (j *job) giveUp(who, refusals string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.settled.happened() {
		awaited := j.awaited()
		if refusals != "" {
			awaited += " (the root has refused " + refusals + ")"
		}
		j.fail(&failure{reason: who + " gave up waiting for " + awaited, awaited: awaited})
	}
}

// awaited says what keeps an unsettled job from starting.
func (j *job) awaited() string {
	if j.size == 0 {
		return "any rank to join"
	}
	full := j.full.happened()
	var ranks []int
	for rank := range j.size {
		if m := j.members[rank]; m == nil || full && !m.confirmed {
			ranks = append(ranks, rank)
		}
	}
	if full {
		return nameRanks(ranks) + " to receive the others' addresses"
	}
	return nameRanks(ranks) + " to join"
}

// markNotified records that the outcome has been written to one rank, or cannot be.
func (j *job) markNotified() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.unnotified--
	if j.unnotified == 0 {
		j.allNotified.fire()
	}
}

// fail settles the job as failed, unless it is settled already.
func (j *job) fail(f *failure) {
	if !j.settled.happened() {
		f.again = j.again
		j.failure = f
		j.settled.fire()
	}
	j.checkAllSeen()
}

// checkAllSeen fires allSeen if the job has failed and every rank has registered or exited.
// The job must be settled.
func (j *job) checkAllSeen() {
	if j.failure == nil || j.size == 0 || len(j.seen) < j.size || j.allSeen.happened() {
		return
	}
	if j.collided && j.entries < 2*j.size {
		return // the other job's ranks need to be told as well
	}
	for rank := range j.size {
		if !j.seen[rank] {
			return
		}
	}
	j.allSeen.fire()
}
