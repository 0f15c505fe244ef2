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
	// leadPatience bounds the dialing of one lead, which may be stale and lead nowhere.
	leadPatience = 15 * time.Second
	// recheckInterval is how often a rank asks for a newer lead while it dials one.
	recheckInterval = time.Second
	// refusalPatience is how long a rank tries again after it is refused. What has
	// refused it may be an earlier job that is about to end.
	refusalPatience = 2 * time.Second
	// quietWait is how often a rank logs that it still waits.
	quietWait = 10 * time.Second
)

// ErrAbsent reports that rank 0 has not said yet where its root is.
var ErrAbsent = errors.New("rank 0 has not announced itself")

// A Finder returns the latest lead. If there is none yet, its error wraps [ErrAbsent].
type Finder func(context.Context) (Lead, error)

// Seek is [Join] for a root that rank 0 hosts, and so may not be up yet. It asks
// find for a lead until one works, or find fails with anything but [ErrAbsent].
// It also fails if it goes on being refused for two seconds.
func Seek(ctx context.Context, e Entry, log *slog.Logger, find Finder) ([][]byte, error) {
	if err := e.check(); err != nil {
		return nil, err
	}
	var (
		reason  error     // of the last failure that was not ctx's doing
		refused time.Time // since when
		logged  = time.Now()
		wait    = backoff{limit: seekInterval(e.Size)}
	)
	for {
		lead, err := find(ctx)
		if err != nil && !errors.Is(err, ErrAbsent) && !ended(ctx) {
			return nil, err
		}
		if err == nil {
			var root *channel
			if root, err = follow(ctx, lead, e.Network, find); err == nil {
				return attend(ctx, root, lead, e)
			}
		}
		switch refusal := lead.refusal(err); {
		case refusal == nil:
			refused = time.Time{}
		case refused.IsZero():
			refused = time.Now()
		case time.Since(refused) > refusalPatience:
			return nil, refusal
		}
		if lead.ID != 0 && isStranger(err) && !errors.Is(err, handshake.ErrSecret) {
			err = fmt.Errorf("its address must be left from an earlier job, since something else answers there: %w", err)
		}
		if reason == nil || !ended(ctx) {
			reason = err
		}
		if time.Since(logged) > quietWait {
			logged = time.Now()
			log.Warn("still waiting for rank 0", "reason", reason)
		}
		if !wait.sleep(ctx) {
			return nil, fmt.Errorf("gave up waiting for rank 0 (%w): %w", reason, fault.Ended(ctx))
		}
	}
}

// seekInterval is the longest pause between two tries. In a small job it is well
// within clashWindow. In a large one, some of two jobs' ranks come in time anyway.
func seekInterval(size int) time.Duration {
	return min(max(time.Duration(size)*time.Millisecond, clashWindow/2), maxBackoff)
}

// refusal explains the error of dialing l, or returns nil if it is a reason to wait.
// A posted lead, which has an ID, may be stale. A stranger at its port says nothing
// about this job's rank 0, which will listen somewhere else.
func (l Lead) refusal(err error) error {
	_, skew := errors.AsType[*handshake.VersionError](err)
	switch {
	case errors.Is(err, handshake.ErrSecret):
		return fmt.Errorf("rank 0 has refused this rank's key: set TAGWIRE_SECRET to the same long random text on every rank "+
			"(openssl rand -base64 32 makes one); if they have that, another job has answered, and this one needs another TAGWIRE_ROOT: %w", err)
	case skew:
		return fmt.Errorf("cannot join rank 0: %w", err)
	case l.ID == 0 && isStranger(err):
		return fmt.Errorf("what answers for rank 0 is not of this job, so the job needs another TAGWIRE_ROOT: %w", err)
	}
	return nil
}

// follow dials a lead, but gives it up once find has another.
func follow(ctx context.Context, lead Lead, n tcpnet.Network, find Finder) (*channel, error) {
	dialing, cancel := context.WithTimeout(ctx, leadPatience)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	wg.Go(func() {
		defer cancel()
		for sleep(dialing, recheckInterval) {
			// Not under dialing, whose end could leave a launcher's connection in mid-reply.
			latest, err := find(ctx)
			if err == nil && (latest.ID != lead.ID || !slices.Equal(latest.Addrs, lead.Addrs)) {
				return
			}
		}
	})
	return lead.dial(dialing, n)
}

// Join is the function of that name for the rank that hosts r. It returns once r has stopped.
func (r *Root) Join(ctx context.Context, e Entry) ([][]byte, error) {
	defer r.Close()
	cards, err := Join(ctx, r.ticket, e)
	if r.job.settled.happened() {
		<-r.done // latecomers hear of a failure meanwhile
	}
	return cards, err
}
