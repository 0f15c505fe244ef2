package collectives

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tagwire/tagwire/internal/schedule"
)

// maxPlans bounds the plans that a communicator keeps.
const maxPlans = 256

// A planner keeps a communicator's plans, so that a repeated collective neither
// chooses, builds nor allocates.
type planner struct {
	job     *job
	rank    int
	machine *schedule.Machine
	forced  algorithmChoice
	plans   map[planKey]*plan
	last    atomic.Pointer[plan] // written under the lock

	neighbours []int // in a grid, the rank beyond each face; it never changes once the grid is made
}

// A planKey tells calls with different plans or signatures apart, except that
// different lists of counts may have the same hash.
type planKey struct {
	kind    schedule.Kind
	inPlace bool
	window  uint32
	root    int
	count   int
	unit    int    // bytes in an element
	counts  uint64 // a hash of the lists
	op      Op
	elem    reflect.Type
}

func (a *args) key() planKey {
	return planKey{a.kind, a.inPlace, a.window, a.root, a.count, a.elem, a.counts, a.op, a.elemType}
}

type plan struct {
	*schedule.Plan
	key                  planKey
	srcCounts, dstCounts []int
	signature            signature
	checked              checkedCall
	short                bool // it suits the fast path
}

func (p *plan) fits(a *args) bool {
	return p != nil && slices.Equal(p.srcCounts, a.srcCounts) && slices.Equal(p.dstCounts, a.dstCounts)
}

func (pl *planner) plan(a *args) *plan {
	p := pl.plans[a.key()]
	if !p.fits(a) {
		if pl.plans == nil || len(pl.plans) >= maxPlans {
			pl.plans = map[planKey]*plan{}
		}
		p = pl.newPlan(a, pl.machine, pl.forced[a.kind])
		p.short = isShort(p.Plan, a)
		if p.short {
			putSendsFirst(p.Streams[0].Rounds)
		}
		pl.plans[p.key] = p
	}
	pl.last.Store(p)
	return p
}

func (pl *planner) newPlan(a *args, m *schedule.Machine, forced schedule.Algorithm) *plan {
	p := &plan{key: a.key(), checked: a.checkedCall(), srcCounts: slices.Clone(a.srcCounts), dstCounts: slices.Clone(a.dstCounts)}
	if a.kind == schedule.Exchange {
		p.Plan, p.signature = schedule.BuildExchange(pl.rank, len(m.Hosts), pl.neighbours), newSignature(a, schedule.Mesh)
		return p
	}
	call := schedule.Call{
		Kind: a.kind, Count: a.count, ElemSize: a.elem, Root: a.root,
		Ordered:  a.op.code == opUserOrdered || a.op.code != 0 && pl.job.reproducible,
		OnDevice: a.onDevice, HostOp: a.op.needsCPU(a.elemType),
		Rank: pl.rank, InPlace: a.inPlace, SrcCounts: p.srcCounts, DstCounts: p.dstCounts,
	}
	if a.op.user != nil {
		p.checked.kernel = pl.job.oneAtATime(a.kernel)
	}
	algorithm := schedule.Choose(&call, m, forced)
	p.Plan, p.signature = schedule.Build(algorithm, &call, m), newSignature(a, algorithm)
	return p
}

// SetAlgorithm overrides TAGWIRE_ALGORITHM for the collectives that begin after it,
// here and in communicators that are later split from this one. The choice is
// "auto", an algorithm such as "ring" for every operation that has it, or a list
// such as "allreduce=ring, broadcast=binomial". An algorithm that cannot do some
// call is passed over. All ranks must make the same choice.
func (c *Comm) SetAlgorithm(choice string) error {
	if c == nil {
		return errNoComm
	}
	forced, err := parseChoice(choice)
	if err != nil {
		return err
	}
	c.job.lock()
	defer c.job.unlock()
	c.planner.forced, c.planner.plans = forced, nil
	c.planner.last.Store(nil)
	return nil
}

// LastAlgorithm names the algorithm of the collective that began last. It is empty
// before the first, and "auto" while one on device memory has yet to choose.
func (c *Comm) LastAlgorithm() string {
	if c == nil {
		return ""
	}
	c.job.lock()
	defer c.job.unlock()
	if c.executor.begun == 0 {
		return ""
	}
	return c.executor.last.algorithm().String()
}

// An algorithmChoice holds the forced algorithm for each kind of collective.
type algorithmChoice [schedule.Exchange + 1]schedule.Algorithm

var (
	aroundEquals = regexp.MustCompile(`\s*[=:]\s*`)
	betweenItems = regexp.MustCompile(`[\s,;]+`)
)

// parseChoice lets a later item override an earlier one.
func parseChoice(text string) (forced algorithmChoice, err error) {
	for _, item := range betweenItems.Split(aroundEquals.ReplaceAllString(text, "="), -1) {
		if item == "" {
			continue
		}
		operation, name, specific := strings.Cut(item, "=")
		if !specific {
			name = item
		}
		algorithm, err := schedule.ParseAlgorithm(name)
		if err != nil {
			return forced, err
		}
		kinds := schedule.Kinds()
		if specific {
			kinds[0], err = schedule.ParseKind(operation)
			if err != nil {
				return forced, err
			}
			kinds = kinds[:1]
		}
		for _, kind := range kinds {
			if algorithm == schedule.Auto || schedule.Has(algorithm, kind) {
				forced[kind] = algorithm
			} else if specific {
				return forced, fmt.Errorf("%v has no algorithm %v: it has %v", kind, algorithm,
					slices.DeleteFunc(schedule.Algorithms(), func(a schedule.Algorithm) bool { return !schedule.Has(a, kind) }))
			}
		}
	}
	return forced, nil
}

func (forced algorithmChoice) String() string {
	var items []string
	for _, kind := range schedule.Kinds() {
		if forced[kind] != schedule.Auto {
			items = append(items, fmt.Sprintf("%v=%v", kind, forced[kind]))
		}
	}
	if items == nil {
		return "auto"
	}
	return strings.Join(items, ",")
}
