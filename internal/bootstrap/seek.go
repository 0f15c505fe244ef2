package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/handshake"
	"github.com/tagwire/tagwire/internal/tcpnet"
)

const (
	// leadPatience bounds the dialing of one lead, which may be stale and lead nowhere.
	leadPatience = 15 * time.Second
	// strangerPatience is how long a stranger may answer in the root's place: a
	// stale lead can come upon one, but is soon replaced.
	strangerPatience = 2 * time.Second
	// quietWait is how often a rank logs that it still waits.
	quietWait = 10 * time.Second
)

// ErrAbsent reports that rank 0 has not said yet where its root is.
var ErrAbsent = errors.New("rank 0 has not announced itself")

// Seek is [Join] for a root that rank 0 hosts, and so may not be up yet. It asks
// find for a lead until one works, or find fails with anything but [ErrAbsent].
func Seek(ctx context.Context, e Entry, log *slog.Logger, find func(context.Context) (Lead, error)) ([][]byte, error) {
	if err := e.check(); err != nil {
		return nil, err
	}
	var (
		reason   error     // of the last failure that was not ctx's doing
		stranger time.Time // since when one has answered
		logged   = time.Now()
		wait     backoff
	)
	for {
		lead, err := find(ctx)
		if err != nil && !errors.Is(err, ErrAbsent) && !ended(ctx) {
			return nil, err
		}
		if err == nil {
			var root *channel
			if root, err = follow(ctx, lead, e.Network); err == nil {
				return attend(ctx, root, lead, e)
			}
		}
		if reason == nil || !ended(ctx) {
			reason = err
		}
		_, skew := errors.AsType[*handshake.VersionError](err)
		switch {
		case skew:
			return nil, fmt.Errorf("cannot join rank 0: %w", err)
		case !isStranger(err):
			stranger = time.Time{}
		case stranger.IsZero():
			stranger = time.Now()
		case time.Since(stranger) > strangerPatience:
			return nil, fmt.Errorf("what answers for rank 0 has another TAGWIRE_SECRET, or is not of this job and so needs another TAGWIRE_ROOT: %w", err)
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

func follow(ctx context.Context, lead Lead, n tcpnet.Network) (*channel, error) {
	ctx, cancel := context.WithTimeout(ctx, leadPatience)
	defer cancel()
	return lead.dial(ctx, n)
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
