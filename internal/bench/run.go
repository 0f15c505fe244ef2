package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tagwire/tagwire/collectives"
)

// A Result is the figure for one size. Its JSON names are public.
type Result struct {
	Test   string  `json:"test"`
	Size   int     `json:"size"`
	Value  float64 `json:"value"`
	Unit   string  `json:"unit"`
	Ranks  int     `json:"ranks"`
	Lane   string  `json:"lane"`
	Memory Memory  `json:"mem"`

	*Details // nil unless the test is a collective
}

// Details are the further figures of a collective, as nccl-tests defines them.
type Details struct {
	Count        int     `json:"count"` // elements: of one rank's block, where there are blocks
	Type         string  `json:"type"`
	Op           string  `json:"op"`
	Algorithm    string  `json:"algorithm"` // the one that was used
	AlgBandwidth float64 `json:"algbw"`     // size over time, in GB/s
	BusBandwidth float64 `json:"busbw"`     // what that asks of the busiest link
	Wrong        int     `json:"wrong"`     // elements, over all ranks
}

// Run is one rank's part in a plan that has been checked. Rank 0 reports each
// result as it comes. If Run fails, it aborts the communicator, so that the other
// ranks do not wait.
func Run(ctx context.Context, c *collectives.Comm, p Plan, report Reporter) error {
	if p.Algorithm != "" {
		if err := c.SetAlgorithm(p.Test.collective.kind.String() + "=" + p.Algorithm); err != nil {
			c.Abort(err)
			return err
		}
	}
	for i, size := range p.Sizes {
		t := newTrial(c, size, p.Memory)
		t.index = i
		err := t.alloc(ctx, p.Test)
		tearDown := func() error { return nil }
		if err == nil && p.Test.setUp != nil {
			tearDown, err = p.Test.setUp(ctx, t)
		}
		if err == nil {
			err = p.measure(ctx, t, report)
		}
		if err == nil {
			err = tearDown()
		}
		if err != nil {
			err = fmt.Errorf("%s with %s: %w", p.Test.Name, p.Test.FormatSize(size), err)
			c.Abort(err) // first, since a failed step may have left receives posted
		}
		if err := errors.Join(err, t.free()); err != nil {
			return err
		}
	}
	return nil
}

func (p Plan) measure(ctx context.Context, t *trial, report Reporter) error {
	seconds, err := t.stepTime(ctx, p.Test)
	if err != nil {
		return err
	}
	var details *Details
	if c := p.Test.collective; c != nil {
		details, err = c.describe(ctx, t, p.Test, seconds)
	} else {
		err = t.check(ctx, p.Test)
	}
	if err != nil || t.rank != 0 {
		return err
	}
	lane, err := p.laneInUse(t.comm)
	if err != nil {
		return err
	}
	err = report(Result{
		Test: p.Test.Name, Size: t.size, Value: p.Test.value(t.size, seconds), Unit: p.Test.unit,
		Ranks: t.comm.Size(), Lane: lane, Memory: p.Memory, Details: details,
	})
	if err == nil && details != nil && details.Wrong != 0 {
		return fmt.Errorf("algorithm %s left wrong elements: %d", details.Algorithm, details.Wrong)
	}
	return err
}

// laneInUse names the lanes that join rank 0 to the others, and fails if the
// plan asked for another.
func (p Plan) laneInUse(c *collectives.Comm) (string, error) {
	if c.Size() == 1 {
		return "none", nil
	}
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
