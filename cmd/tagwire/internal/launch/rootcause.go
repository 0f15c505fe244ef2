package launch

import (
	"context"
	"slices"
	"time"
)

// A rank can leave its job well before it exits: a panic runs a deferred Close first. Its
// peers then fail and may exit sooner. So each rank tells the monitor which ranks its errors
// name, and this file follows those causes back from the first failure.

// hangUpTime bounds the wait for what a rank told the monitor before it exited.
const hangUpTime = 250 * time.Millisecond

// A causeFunc returns the ranks that a rank's errors have named. It waits until the rank
// has hung up, and so has said everything, or ctx ends.
type causeFunc func(ctx context.Context, rank int) []int

// A failureTracker works out which rank's failure caused the others.
type failureTracker struct {
	causesOf causeFunc
	causes   map[int][]int // of ranks that have exited
	exited   map[int]bool
	failures []exit // in order
}

func newFailureTracker(causesOf causeFunc) *failureTracker {
	return &failureTracker{causesOf: causesOf, causes: map[int][]int{}, exited: map[int]bool{}}
}

func (b *failureTracker) add(e exit) {
	b.exited[e.Rank] = true
	if e.status() != 0 {
		b.failures = append(b.failures, e)
	}
}

// rootCause returns the failure that caused the others; at least one rank must have failed.
// final is false if the causes lead to a rank that is still running. Among ranks that name
// each other, the first to exit is the cause.
func (b *failureTracker) rootCause() (e exit, final bool) {
	e = b.failures[0]
	for {
		causes := b.transitiveCauses(e.Rank)
		i := slices.IndexFunc(b.failures, func(f exit) bool { return causes[f.Rank] && !b.transitiveCauses(f.Rank)[e.Rank] })
		if i >= 0 {
			e = b.failures[i]
			continue
		}
		for rank := range causes {
			if !b.exited[rank] {
				return e, false
			}
		}
		return e, true
	}
}

// transitiveCauses returns the set of a rank, the ranks that its errors name, the ranks that
// theirs name, and so on.
func (b *failureTracker) transitiveCauses(rank int) map[int]bool {
	found := map[int]bool{rank: true}
	for queue := []int{rank}; len(queue) > 0; queue = queue[1:] {
		for _, cause := range b.directCauses(queue[0]) {
			if !found[cause] {
				found[cause] = true
				queue = append(queue, cause)
			}
		}
	}
	return found
}

// directCauses returns the ranks that a rank has named so far.
func (b *failureTracker) directCauses(rank int) []int {
	if causes, known := b.causes[rank]; known {
		return causes
	}
	ctx, cancel := context.WithTimeout(context.Background(), hangUpTime)
	defer cancel()
	if !b.exited[rank] {
		cancel() // a running rank may never hang up, so do not wait for it
		return b.causesOf(ctx, rank)
	}
	b.causes[rank] = b.causesOf(ctx, rank)
	return b.causes[rank]
}
