package bootstrap

import (
	"context"
	"errors"
	"time"
)

// Two jobs of one user may be given the same root, and then have the same key. Their
// ranks cannot be told apart, so the only sign is that one is claimed twice. This
// file makes sure that such a claim reaches the root before a mixed job starts.

const (
	// clashWindow is how long a [Shared] root waits for a second claim, once it has
	// one for every rank.
	clashWindow = 400 * time.Millisecond
	// claimPatience bounds the dialing of another job's root.
	claimPatience = 2 * time.Second

	clashAdvice = "; if two jobs have met here, each needs its own root (TAGWIRE_ROOT) or secret (TAGWIRE_SECRET)"
)

// Shared marks a root at a place that the user has named, and may have named for
// another job too. The job starts a moment later, so that a rank of the other can be noticed.
func Shared() RootOption { return func(r *Root) { r.job.shared = true } }

// Claim is for a rank 0 that finds the place of its root taken. If a root with the same
// key is there, this job's other ranks may have joined it. Claim then registers there as
// well, which fails start-up for all, and returns that failure. Otherwise it returns nil.
func Claim(ctx context.Context, lead Lead, e Entry) error {
	dialing, cancel := context.WithTimeout(ctx, claimPatience)
	defer cancel()
	root, err := lead.dial(dialing, e.Network)
	if err != nil {
		return nil // whatever is there will take none of this job's ranks
	}
	_, err = attend(ctx, root, lead, e)
	if f, failed := errors.AsType[*failure](err); failed {
		return f
	}
	return nil
}

// Watch is for rank 0 of a root whose posting another job could replace. If find gives
// the lead of another root, Watch makes a [Claim] there, and fails r's job too if that
// has the same key. It returns when r's job is settled or ctx ends.
func (r *Root) Watch(ctx context.Context, e Entry, find Finder) {
	for tried := r.id; sleep(ctx, clashWindow/4) && !r.job.settled.happened(); {
		lead, err := find(ctx)
		if err != nil || lead.ID == tried {
			continue
		}
		tried = lead.ID
		if f, failed := errors.AsType[*failure](Claim(ctx, lead, e)); failed {
			r.job.abandon(f)
		}
	}
}
