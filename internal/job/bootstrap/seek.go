package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

const (
	// targetTimeout bounds the dialing of one target, which may be left from an earlier job.
	targetTimeout = 15 * time.Second
	// recheckInterval is how often a rank asks for a newer target while it dials one.
	recheckInterval = time.Second
	// refusalTimeout is how long a rank keeps trying after it is refused, since the refusal
	// may come from an earlier job that is about to end.
	refusalTimeout = 2 * time.Second
	// logInterval is how often a rank logs that it still waits.
	logInterval = 10 * time.Second
)

// ErrAbsent reports that rank 0 has not said yet where its root is.
var ErrAbsent = errors.New("rank 0 has not announced itself")

// A Finder returns the latest target. If there is none yet, its error wraps [ErrAbsent].
type Finder func(context.Context) (Target, error)

// Seek is [Join] for a root that rank 0 hosts, and so may not be up yet. It asks
// find for a target until one works, or find fails with anything but [ErrAbsent].
// It also fails if it goes on being refused for two seconds.
func Seek(ctx context.Context, e Entry, log *slog.Logger, find Finder) ([][]byte, error) {
	if err := e.check(); err != nil {
		return nil, err
	}
	var (
		reason  error     // the last failure that ctx did not cause
		refused time.Time // when the current run of refusals began
		logged  = time.Now()
		wait    = backoff{limit: seekInterval(e.Size)}
	)
	for {
		target, err := find(ctx)
		if err != nil && !errors.Is(err, ErrAbsent) && !ended(ctx) {
			return nil, err
		}
		if err == nil {
			var root *channel
			root, err = dialTarget(ctx, target, e.Network, find)
			if err == nil {
				return joinThrough(ctx, root, target, e)
			}
		}
		switch refusal := target.refusal(err); {
		case refusal == nil:
			refused = time.Time{}
		case refused.IsZero():
			refused = time.Now()
		case time.Since(refused) > refusalTimeout:
			return nil, refusal
		}
		if target.ID != 0 && isWrongPeer(err) && !errors.Is(err, handshake.ErrSecret) {
			err = fmt.Errorf("its address must be left from an earlier job, since something else answers there: %w", err)
		}
		if reason == nil || !ended(ctx) {
			reason = err
		}
		if time.Since(logged) > logInterval {
			logged = time.Now()
			log.Warn("still waiting for rank 0", "reason", reason)
		}
		if !wait.sleep(ctx) {
			return nil, fmt.Errorf("gave up waiting for rank 0 (%w): %w", reason, fault.Ended(ctx))
		}
	}
}

// seekInterval is the longest pause between two tries. In a small job it is well within
// collisionWindow. In a large one, enough ranks try in that window to reveal a collision
// anyway.
func seekInterval(size int) time.Duration {
	return min(max(time.Duration(size)*time.Millisecond, collisionWindow/2), maxBackoff)
}

// refusal turns the error of dialing l into one for the user, or returns nil if the rank
// should keep waiting. A posted target, which has an ID, may be stale, so another program at
// its port is no error: this job's rank 0 will listen elsewhere.
func (l Target) refusal(err error) error {
	_, skew := errors.AsType[*handshake.VersionError](err)
	switch {
	case errors.Is(err, handshake.ErrSecret):
		return fault.Newf(err, "rank 0 has refused this rank's key") // the caller knows the remedy
	case skew:
		return fmt.Errorf("cannot join rank 0: %w", err)
	case l.ID == 0 && isWrongPeer(err):
		return fmt.Errorf("what answers for rank 0 is not of this job, so the job needs another TAGWIRE_ROOT: %w", err)
	}
	return nil
}

// dialTarget dials a target, and stops early if find returns a different one.
func dialTarget(ctx context.Context, target Target, n tcpnet.Network, find Finder) (*channel, error) {
	dialing, cancel := context.WithTimeout(ctx, targetTimeout)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	wg.Go(func() {
		defer cancel()
		for sleep(dialing, recheckInterval) {
			// This uses ctx, because cancelling dialing could interrupt a launcher's reply
			// halfway.
			latest, err := find(ctx)
			if err == nil && (latest.ID != target.ID || !slices.Equal(latest.Addrs, target.Addrs)) {
				return
			}
		}
	})
	return target.dial(dialing, n)
}

// Join is the package's [Join] for the rank that hosts r. It returns once r has stopped.
func (r *Root) Join(ctx context.Context, e Entry) ([][]byte, error) {
	defer r.Close()
	payloads, err := Join(ctx, r.info, e)
	if r.job.settled.happened() {
		<-r.done // meanwhile the root tells late ranks of a failure
	}
	return payloads, err
}
