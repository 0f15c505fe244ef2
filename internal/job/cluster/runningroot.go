package cluster

import (
	"context"
	"fmt"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
)

// A runningRoot is discovery by the ID of a root that is running already.
type runningRoot [128]byte

// RootInfo returns the contents of the job's ID, or the zero value if it was given none.
func (j *Job) RootInfo() (t bootstrap.RootInfo) {
	if id, ok := j.discovery.(runningRoot); ok {
		t, _ = bootstrap.Unpack(id) // parseID has checked it
	}
	return t
}

func parseID(text string) (discovery, error) {
	id, err := bootstrap.ParseID(text)
	if err == nil {
		_, err = bootstrap.Unpack(id)
	}
	if err != nil {
		return nil, fmt.Errorf("TAGWIRE_ID: %w", err)
	}
	return runningRoot(id), nil
}

func (runningRoot) meet(ctx context.Context, v participant) ([][]byte, error) {
	t := v.RootInfo()
	payloads, err := bootstrap.Join(ctx, t, v.entry)
	if err != nil && outOfReach(t) {
		err = fmt.Errorf("%w; the job's root listens on loopback in another network namespace: start such ranks by hand, and set %s", err, rootAdvice)
	}
	return payloads, err
}
