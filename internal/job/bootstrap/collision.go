package bootstrap

import (
	"context"
	"errors"
	"time"
)

// Two jobs of one user may be given the same root address, and then have the same key. Their
// ranks cannot be told apart, so the only sign of this collision is that a rank registers
// twice. This file makes sure that the second registration reaches the root before a mixed job
// starts.

const (
	// collisionWindow is how long a [Shared] root waits for a duplicate registration after
	// every rank has registered.
	collisionWindow = 400 * time.Millisecond
	// collisionDialTimeout bounds the dialing of another job's root.
	collisionDialTimeout = 2 * time.Second

	collisionAdvice = "; if two jobs have met here, each needs its own root (TAGWIRE_ROOT) or secret (TAGWIRE_SECRET)"
)

// Shared marks a root whose address or file the user has chosen, and may have given to another
// job too. It delays the start by collisionWindow, so that a rank of the other job can be
// noticed.
func Shared() RootOption { return func(r *Root) { r.job.shared = true } }

// ReportCollision is for a rank 0 that finds its root's address taken. If a root with the same
// key is there, this job's other ranks may have joined it. ReportCollision then registers
// there too, which fails start-up for all, and returns that failure. Otherwise it returns nil.
func ReportCollision(ctx context.Context, target Target, e Entry) error {
	dialing, cancel := context.WithTimeout(ctx, collisionDialTimeout)
	defer cancel()
	root, err := target.dial(dialing, e.Network)
	if err != nil {
		return nil // whatever is there will take none of this job's ranks
	}
	_, err = joinThrough(ctx, root, target, e)
	if f, failed := errors.AsType[*failure](err); failed {
		return f
	}
	return nil
}

// Watch is for rank 0 when another job could overwrite its root's posted ID. If find returns
// another root, Watch calls [ReportCollision] on it, and also fails r's job if that root has
// the same key. It returns when r's job is settled or ctx ends.
func (r *Root) Watch(ctx context.Context, e Entry, find Finder) {
	for tried := r.id; sleep(ctx, collisionWindow/4) && !r.job.settled.happened(); {
		target, err := find(ctx)
		if err != nil || target.ID == tried {
			continue
		}
		tried = target.ID
		if f, failed := errors.AsType[*failure](ReportCollision(ctx, target, e)); failed {
			r.job.abandon(f)
		}
	}
}
