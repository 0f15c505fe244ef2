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
	Plan plan
	Rank int
	ID   collectives.UniqueID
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
	r.members = everyone(r.Plan.Size)
	r.injector.enter(joining, 0)
	r.comm, err = collectives.Join(ctx, r.ID, r.Rank, r.Plan.Size)
	if err != nil {
		r.fail(joining, err)
		return nil
	}
	r.service, err = serve(r.comm.Worker(), r.order)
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
	}
	return nil
}

// runGeneration works on the present communicator until it is done or fails, and reports whether there is another.
func (r *rank) runGeneration(ctx context.Context, buffers []byte) bool {
	err := r.work(ctx, buffers[:maxBytes], buffers[maxBytes:])
	if err == nil {
		r.report(event{Kind: leaving})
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
	for i := range steps {
		r.injector.enter(working, i)
		op := pick(random, operations...)
		want, err := op.run(ctx, step{Rand: random, comm: r.comm, service: r.service, number: i, salt: random.Uint64(), src: src, dst: dst})
		if err != nil {
			return fmt.Errorf("step %d, %s: %w", i, op.name, err)
		}
		if err := compare(dst, want); err != nil {
			r.violate(fmt.Errorf("step %d, %s: %w", i, op.name, err))
		}
	}
	return nil
}

// shrink replaces the communicator, and reports whether it could.
func (r *rank) shrink(ctx context.Context) bool {
	r.injector.enter(shrinking, 0)
	old := r.comm
	smaller, err := old.Shrink(ctx)
	if err != nil {
		r.fail(shrinking, err)
		r.report(event{Kind: leaving})
		old.Abort(err)
		return false
	}
	members := make([]int, smaller.Size())
	for i := range members {
		members[i] = r.members[smaller.Translate(i, old)]
	}
	r.report(event{Kind: shrank, Generation: r.generation + 1, Members: members})
	if i := slices.Index(members, r.Rank); i != smaller.Rank() {
		r.violate(fmt.Errorf("it is rank %d of %v", smaller.Rank(), members))
	}
	if err := old.Close(ctx); err != nil {
		r.fail(closing, err)
	}
	r.comm, r.members, r.generation = smaller, members, r.generation+1
	return true
}

// fail reports the error of a call on the present communicator.
func (r *rank) fail(in phase, err error) {
	e := event{Kind: failed, Phase: in, Generation: r.generation, Text: err.Error()}
	e.Fatal = in == working && !errors.Is(err, endpoint.ErrPeerFailed)
	blamed, named := errors.AsType[*collectives.RankError](err)
	switch {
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
