package rdma

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/tagwire/tagwire/internal/sys/verbs"
)

const (
	// trialSize is the largest MTU, so that a trial sends packets of full size.
	trialSize = 4096
	// trialLimit is how long a trial may take, and so how long a network that drops every packet
	// delays the fall-back to the next lane.
	trialLimit = 3 * time.Second
	// stragglerLimit is how long the other trials may take once one has succeeded.
	stragglerLimit = 250 * time.Millisecond
)

var errUnanswered = errors.New("a trial transfer had no answer")

// runTrials runs the trials of the candidates that are left, all at once.
func runTrials(ctx context.Context, candidates []*candidate, theirs *offer) {
	for i, c := range candidates {
		if c.err == nil {
			c.stage(nil, verbs.OpRead, c.copied.sge(0, trialSize), theirs.QueuePairs[i].Page, theirs.QueuePairs[i].Key)
			c.err = cmp.Or(asAnyThread(c.post), errUnanswered)
		}
	}
	passed := false
	over := func() bool {
		waiting := false
		for i, c := range candidates {
			if errors.Is(c.err, errUnanswered) {
				c.err = c.trialResult(theirs.QueuePairs[i].Digest[:])
				passed, waiting = passed || c.err == nil, waiting || errors.Is(c.err, errUnanswered)
			}
		}
		return !waiting || ctx.Err() != nil
	}
	await(trialLimit, func() bool { return over() || passed })
	waited := trialLimit
	if passed {
		waited = stragglerLimit
		await(waited, over)
	}
	for _, c := range candidates {
		if errors.Is(c.err, errUnanswered) {
			c.err = fmt.Errorf("%w in %v; check that both devices are on one network", c.err, waited)
		}
	}
}

// trialResult returns the result of the candidate's trial, which is errUnanswered until it ends.
func (c *candidate) trialResult(digest []byte) error {
	if _, err := c.takeCompletions(); err != nil {
		return fmt.Errorf("a trial transfer failed: %w", err)
	}
	if c.busy() {
		return errUnanswered
	}
	if got := sha256.Sum256(c.copied.bytes); !bytes.Equal(got[:], digest) {
		return errors.New("a trial transfer brought the wrong bytes")
	}
	return nil
}
