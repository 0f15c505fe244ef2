package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/inventory"
	"github.com/tagwire/tagwire/tl/mem"
)

// orderVariable holds an order, and makes this program a rank.
const orderVariable = "TWTEST_CHAOS_ORDER"

// An order tells a process which rank of which round it is.
type order struct {
	Plan       plan
	Rank       int
	ID         collectives.UniqueID
	GrowID     collectives.UniqueID // where the survivors meet the newcomers
	Invitation *event               // nil unless this is a newcomer
}

// A rank is the program that each process of a round runs. Its calls have no
// deadline: one that does not end by itself is a hang.
type rank struct {
	order
	injector   *injector
	comm       *collectives.Comm
	service    *service
	members    []int // the job's rank for each of comm's
	generation int
	mayGrow    bool
}

// playRank carries out an order. Its error is no fault of the library's.
func playRank(text string) error {
	var r rank
	if err := json.Unmarshal([]byte(text), &r.order); err != nil {
		return fmt.Errorf("%s: %w", orderVariable, err)
	}
	r.injector = newInjector(r.Rank, r.Plan)
	before := inventory.Take()
	r.report(event{Kind: started})
	if err := r.run(context.Background()); err != nil {
		return err
	}
	r.injector.await()
	if left := before.Leftovers(r.Plan.Patience / 2); left != nil {
		fmt.Fprintln(os.Stderr, strings.Join(left, "\n"))
		r.violate(fmt.Errorf("left behind after closing: %s", strings.Join(left, "; ")))
	}
	r.report(event{Kind: finished})
	return nil
}

func (r *rank) run(ctx context.Context) (err error) {
	if !r.join(ctx) {
		return nil
	}
	r.service, err = serve(r.comm, r.Plan)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.service.free(ctx)) }()
	for again := true; again; {
		// Each generation has its own buffers, since a failure may lose them.
		var buffers []byte
		if r.Plan.Alloc {
			buffers, err = mem.Alloc[byte](2 * maxBytes)
		} else {
			buffers = make([]byte, 2*maxBytes)
		}
		if err != nil {
			return err
		}
		again = r.runGeneration(ctx, buffers)
		if r.Plan.Alloc {
			if err := mem.Free(buffers); err != nil {
				return err
			}
		}
		if again && r.mayGrow && len(r.members) < r.Plan.Size {
			if err := r.grow(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// join makes the first communicator, and reports whether it could.
func (r *rank) join(ctx context.Context) bool {
	in, id := joining, r.ID
	r.members, r.mayGrow = everyone(r.Plan.Size), r.Plan.Replace
	if r.Invitation != nil {
		in, id = growing, r.GrowID
		r.members, r.generation, r.mayGrow = r.Invitation.Members, r.Invitation.Generation, false
	}
	r.injector.enter(in, 0)
	var err error
	r.comm, err = collectives.Join(ctx, id, slices.Index(r.members, r.Rank), r.Plan.Size)
	if err != nil {
		r.fail(in, err)
		return false
	}
	if r.Invitation != nil {
		r.report(event{Kind: grew, Generation: r.generation, Members: r.members})
	}
	return true
}

// runGeneration works on the present communicator until it is done or fails, and reports whether there is another.
func (r *rank) runGeneration(ctx context.Context, buffers []byte) bool {
	err := r.work(ctx, buffers[:maxBytes], buffers[maxBytes:])
	if err == nil {
		r.leave()
		r.injector.enter(closing, 0)
		if err := r.comm.Close(ctx); err != nil {
			r.fail(closing, err)
		}
		return false
	}
	r.fail(working, err)

	// The buffers are this rank's again. A peer that still reads them gets wrong
	// bytes, and one that still writes them is caught here.
	clear(buffers)
	again := r.shrink(ctx)
	if !errors.Is(err, endpoint.ErrBufferLost) {
		if err := compare(buffers, make([]byte, len(buffers))); err != nil {
			r.violate(fmt.Errorf("a buffer was written after its call had returned: %w", err))
		}
	}
	return again
}

func (r *rank) work(ctx context.Context, src, dst []byte) error {
	random := rand.New(rand.NewPCG(r.Plan.Seed, uint64(1+r.generation)))
	magnitudes := 20
	if r.Plan.Hosts != nil {
		magnitudes = 10 // so that more cuts fall in long messages, and rails get used
		// A rank that is still at the meeting point would wait there for ever if its links were cut.
		if err := r.comm.Barrier(ctx); err != nil {
			return err
		}
	}
	for i := range steps {
		r.injector.enter(working, i)
		op := pick(random, operations...)
		want, err := op.run(ctx, step{Rand: random, comm: r.comm, service: r.service, number: i, salt: random.Uint64(), magnitudes: magnitudes, src: src, dst: dst})
		if err != nil {
			return fmt.Errorf("step %d, %s: %w", i, op.name, err)
		}
		if err := compare(dst, want); err != nil {
			r.violate(fmt.Errorf("step %d, %s: %w", i, op.name, err))
		}
	}
	return nil
}

func (r *rank) leave() {
	e := event{Kind: leaving}
	for _, ep := range r.comm.Worker().Snapshot().Endpoints {
		e.Reconnects += ep.Reconnects
	}
	r.report(e)
}

// fail reports the error of a call on the present communicator.
func (r *rank) fail(in phase, err error) {
	e := event{Kind: failed, Phase: in, Generation: r.generation, Text: err.Error()}
	e.Fatal = in == working && !errors.Is(err, endpoint.ErrPeerFailed)
	blamed, named := errors.AsType[*collectives.RankError](err)
	switch {
	case in == growing: // its error may name a rank of either communicator
	case named && (blamed.Rank < 0 || blamed.Rank >= len(r.members)):
		r.violate(fmt.Errorf("an error names no rank of %d: %w", len(r.members), err))
	case named && errors.Is(err, endpoint.ErrPeerFailed):
		e.Dead = []int{r.members[blamed.Rank]}
	case errors.Is(err, endpoint.ErrAborted), errors.Is(err, endpoint.ErrTruncated):
		// A sender whose WaitAll fails cancels its burst, and a later message may
		// take the receive of one that is withdrawn.
	case !named && in == working:
		r.violate(fmt.Errorf("an error names no rank: %w", err))
	}
	r.report(e)
}

func (r *rank) violate(err error) { r.report(event{Kind: violated, Text: err.Error()}) }

func (r *rank) report(e event) {
	e.Rank = r.Rank
	e.report()
}
