package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tagwire/tagwire/collectives"
)

// A Result is the figure for one size. Its JSON names are kept for good.
type Result struct {
	Test   string  `json:"test"`
	Size   int     `json:"size"`
	Value  float64 `json:"value"`
	Unit   string  `json:"unit"`
	Ranks  int     `json:"ranks"`
	Lane   string  `json:"lane"`
	Memory Memory  `json:"mem"`
}

// Run is one rank's part in a plan that has been checked. Rank 0 reports each
// result as it comes. If Run fails, it aborts the communicator, so that the other
// ranks do not wait.
func Run(ctx context.Context, c *collectives.Comm, p Plan, report Reporter) error {
	for _, size := range p.Sizes {
		t := &trial{comm: c, rank: c.Rank(), size: size, memory: p.Memory}
		err := t.alloc()
		if err == nil {
			err = p.measure(ctx, t, report)
		}
		if err != nil {
			err = fmt.Errorf("%s with %s: %w", p.Test.Name, p.Test.formatSize(size), err)
			c.Abort(err) // first, since a failed step may have left receives posted
		}
		if err := errors.Join(err, t.free()); err != nil {
			return err
		}
	}
	return nil
}

func (p Plan) measure(ctx context.Context, t *trial, report Reporter) error {
	seconds, err := medianStep(func(steps int) (time.Duration, error) { return t.round(ctx, p.Test, steps) })
	if err != nil {
		return err
	}
	if err := t.check(ctx, p.Test); err != nil || t.rank != 0 {
		return err
	}
	lane, err := p.laneInUse(t.comm)
	if err != nil {
		return err
	}
	return report(Result{
		Test: p.Test.Name, Size: t.size, Value: p.Test.value(t.size, seconds), Unit: p.Test.unit,
		Ranks: t.comm.Size(), Lane: lane, Memory: p.Memory,
	})
}

// laneInUse names the lanes that join rank 0 to the others, and fails if the
// plan asked for another.
func (p Plan) laneInUse(c *collectives.Comm) (string, error) {
	var lanes []string
	for rank := 1; rank < c.Size(); rank++ {
		lanes = append(lanes, c.Lanes(rank)...)
	}
	slices.Sort(lanes)
	used := strings.Join(slices.Compact(lanes), "+")
	if p.Lane != "" && used != p.Lane {
		return "", fmt.Errorf("the ranks use lane %q, not %q", used, p.Lane)
	}
	return used, nil
}
