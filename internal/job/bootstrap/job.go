package bootstrap

import (
	"fmt"
	"sync"
)

// A job is the root's knowledge of its ranks. It does no I/O.
//
// It is settled once, as started or as failed. No rank returns before that, so
// until then anything that goes wrong can still fail it for all.
type job struct {
	capacity int  // the root's limit on descriptors
	shared   bool // another job may have been sent to the same root

	full      event // every rank has registered; table is set and fixed
	settled   event // failure is fixed, and nil if the job has started
	informed  event // it is settled, and the ranks then registered have been told
	accounted event // it has failed, and every rank has come or has exited
	table     [][]byte
	failure   *failure

	mu        sync.Mutex
	first     Entry // the others must agree with it
	size      int   // the largest that a rank has given
	members   map[int]*member
	seen      map[int]bool // ranks that have registered or exited
	tree      tree
	entries   int  // registrations
	clashed   bool // it is shared, and has failed because a rank was claimed twice
	held      int  // ranks that stay connected to the root
	confirmed int
	untold    int // registrations that have not been told the outcome
}

type member struct {
	card      []byte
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
		capacity:  capacity,
		full:      make(event),
		settled:   make(event),
		informed:  make(event),
		accounted: make(event),
		members:   map[int]*member{},
		seen:      map[int]bool{},
	}
}

// register records the entry of a rank at the address from, and reports false
// if the job has started without it. Otherwise, once the job is settled, the caller
// tells the rank and then calls told.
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
	j.untold++
	if j.settled.happened() {
		j.account()
		return true
	}
	if reason := j.objection(e, from); reason != "" {
		j.clashed = j.shared && j.members[e.Rank] != nil
		j.fail(&failure{reason: reason})
		return true
	}

	j.members[e.Rank] = &member{card: e.Card, from: from}
	if len(j.members) == j.size {
		cards := make([][]byte, j.size)
		for rank, m := range j.members {
			cards[rank] = m.card
		}
		j.table = encodeTable(cards)
		j.full.fire()
	}
	return true
}

// objection says why the job cannot start with e in it, or returns "".
func (j *job) objection(e Entry, from string) string {
	if m := j.members[e.Rank]; m != nil {
		return fmt.Sprintf("two processes claim rank %d, one from %s and one from %s", e.Rank, m.from, from) + clashAdvice
	}
	if j.shared && e.Size != j.first.Size {
		return disagreement(j.first, e) + clashAdvice
	}
	return disagreement(j.first, e)
}

// place is that of the job's tree, which stops growing when the job has failed.
func (j *job) place(offer parent) (parent, bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.settled.happened() {
		return parent{}, false
	}
	return j.tree.place(offer)
}

// hold records that a rank keeps its connection to the root. A quarter of the
// descriptors are left for handshakes and the rest of the process.
func (j *job) hold() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.held++; j.held > j.capacity-j.capacity/4 {
		j.fail(&failure{reason: fmt.Sprintf("its root needs a descriptor for each of %d ranks that cannot reach another, and the descriptor limit there is %d: raise it with ulimit -n",
			j.held, j.capacity)})
	}
}

// confirm records that a rank has the whole table, and reports whether it can.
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
	if j.confirmed++; j.confirmed == j.size {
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

// giveUp records that who, a rank or the root, will wait no longer. refusals
// says whom the root has refused, who may be the missing ranks, or is "".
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

// told records that the outcome has been written to one rank, or cannot be.
func (j *job) told() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.untold--; j.untold == 0 {
		j.informed.fire()
	}
}

// fail settles the job as failed, unless it is settled already.
func (j *job) fail(f *failure) {
	if !j.settled.happened() {
		j.failure = f
		j.settled.fire()
	}
	j.account()
}

// account fires accounted if it is due. The job is settled.
func (j *job) account() {
	if j.failure == nil || j.size == 0 || len(j.seen) < j.size || j.accounted.happened() {
		return
	}
	if j.clashed && j.entries < 2*j.size {
		return // the other job's ranks need to be told as well
	}
	for rank := range j.size {
		if !j.seen[rank] {
			return
		}
	}
	j.accounted.fire()
}
