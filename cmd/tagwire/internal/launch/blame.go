package launch

import (
	"context"
	"slices"
	"time"
)

// A rank can leave its job well before it exits: a panic runs a deferred Close first.
// Its peers then fail and may exit sooner. So each rank tells the monitor which ranks
// its errors name, and this file follows those causes back from the first failure.

// hangUpTime bounds the wait for what a rank told the monitor before it exited.
const hangUpTime = 250 * time.Millisecond

// A causeFunc returns the ranks that a rank's errors have named. It waits until the rank
// has hung up, and so has said everything, or ctx ends.
type causeFunc func(ctx context.Context, rank int) []int

// A blame works out which rank's failure caused the others.
type blame struct {
	causesOf causeFunc
	causes   map[int][]int // of ranks that have exited
	exited   map[int]bool
	failures []exit // in order
}

func newBlame(causesOf causeFunc) *blame {
	return &blame{causesOf: causesOf, causes: map[int][]int{}, exited: map[int]bool{}}
}

func (b *blame) add(e exit) {
	b.exited[e.Rank] = true
	if e.status() != 0 {
		b.failures = append(b.failures, e)
	}
}

// culprit returns the failure to blame, of which there must be one. It is not final if
// the causes lead to a rank that is still running. Of ranks that name each other, the
// first to exit is blamed.
func (b *blame) culprit() (e exit, final bool) {
	e = b.failures[0]
	for {
		behind := b.behind(e.Rank)
		i := slices.IndexFunc(b.failures, func(f exit) bool { return behind[f.Rank] && !b.behind(f.Rank)[e.Rank] })
		if i >= 0 {
			e = b.failures[i]
			continue
		}
		for rank := range behind {
			if !b.exited[rank] {
				return e, false
			}
		}
		return e, true
	}
}

// behind returns a rank, its causes, their causes, and so on.
func (b *blame) behind(rank int) map[int]bool {
	found := map[int]bool{rank: true}
	for queue := []int{rank}; len(queue) > 0; queue = queue[1:] {
		for _, cause := range b.direct(queue[0]) {
			if !found[cause] {
				found[cause] = true
				queue = append(queue, cause)
			}
		}
	}
	return found
}

// direct returns the ranks that a rank has named so far.
func (b *blame) direct(rank int) []int {
	if causes, known := b.causes[rank]; known {
		return causes
	}
	ctx, cancel := context.WithTimeout(context.Background(), hangUpTime)
	defer cancel()
	if !b.exited[rank] {
		cancel() // it may never hang up
		return b.causesOf(ctx, rank)
	}
	b.causes[rank] = b.causesOf(ctx, rank)
	return b.causes[rank]
}
