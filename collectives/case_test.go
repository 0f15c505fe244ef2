package collectives_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/tl/mem"
)

// A testCase is one collective as a whole: what every rank puts in, from which plain
// loops tell what each must get.
type testCase[T comparable] struct {
	kind              schedule.Kind
	size, count, root int
	op                collectives.Op
	fold              func(a, b T) T      // what op does
	value             func(rank, i int) T // element i of a rank's input
}

// scramble returns bits that look random.
func scramble(rank, i int) uint64 {
	x := uint64(rank+1)*0x9e3779b97f4a7c15 + uint64(i)*0xbf58476d1ce4e5b9
	return (x ^ x>>29) * 0x94d049bb133111eb >> 7
}

// sums returns a testCase on integers that wrap, in which no two elements are alike.
func sums(kind schedule.Kind, size, count, root int) testCase[uint32] {
	return testCase[uint32]{
		kind, size, count, root, collectives.Sum,
		func(a, b uint32) uint32 { return a + b },
		func(rank, i int) uint32 { return uint32(scramble(rank, i+count) >> 16) },
	}
}

func (tr testCase[T]) String() string {
	return fmt.Sprintf("%v of %d %T among %d ranks, root %d", tr.kind, tr.count, *new(T), tr.size, tr.root)
}

// share is the length of the block that goes from one rank to another. The
// variable-count forms have empty blocks, and with an odd root a row of them.
func (tr testCase[T]) share(from, to int) int {
	switch tr.kind {
	case schedule.AllGatherV, schedule.GatherV:
		return tr.count * ((from + 1) % 3) / 2
	case schedule.ScatterV, schedule.ReduceScatterV:
		return tr.count * ((to + 1) % 3) / 2
	case schedule.AllToAllV:
		if tr.root%2 == 0 { // the same both ways, as a call in place needs
			return tr.count * ((from + to + 1) % 3) / 2
		}
		if from == tr.root {
			return 0
		}
		return tr.count * ((from + 2*to + 1) % 3) / 2
	}
	return tr.count
}

// before returns where the block for a rank starts in another's input.
func (tr testCase[T]) before(from, to int) (n int) {
	for r := range to {
		n += tr.share(from, r)
	}
	return n
}

func (tr testCase[T]) input(rank, at, n int) []T {
	s := make([]T, n)
	for i := range s {
		s[i] = tr.value(rank, at+i)
	}
	return s
}

// reduced folds part of the inputs of the first few ranks, from the left.
func (tr testCase[T]) reduced(ranks, at int) []T {
	s := tr.input(0, at, tr.count)
	for r := 1; r < ranks; r++ {
		for i := range s {
			s[i] = tr.fold(s[i], tr.value(r, at+i))
		}
	}
	return s
}

// A part is one rank's arguments in a testCase.
type part[T comparable] struct {
	testCase[T]
	rank                 int
	dst, src             []T
	dstCounts, srcCounts []int
	want                 []T // in dst
	kept                 []T // in src, unless it shares memory with dst
}

// part lays out a rank's buffers on the heap. They are in place if that is asked
// for and the call has such a form.
func (tr testCase[T]) part(rank int, inPlace bool) *part[T] {
	return tr.partIn(func(n int) []T { return make([]T, n) }, rank, inPlace)
}

func (tr testCase[T]) partIn(alloc func(n int) []T, rank int, inPlace bool) *part[T] {
	p := &part[T]{testCase: tr, rank: rank}
	in, own := p.expect()
	long, short := max(len(in), len(p.want)), min(len(in), len(p.want))
	switch {
	case tr.kind == schedule.Broadcast:
		p.dst = alloc(tr.count)
		copy(p.dst, in)
		return p
	case !inPlace || short == 0 || tr.kind == schedule.AllToAllV && !slices.Equal(p.srcCounts, p.dstCounts):
		p.dst, p.src, p.kept = alloc(len(p.want)), alloc(len(in)), in
	case len(in) == long:
		p.src = alloc(long)
		p.dst = p.src[own : own+short]
	default:
		p.dst = alloc(long)
		p.src = p.dst[own : own+short]
	}
	for i := range p.dst {
		p.dst[i] = tr.value(-2, i) // so that a result of zero is not there by luck
	}
	copy(p.src, in)
	if tr.kind == schedule.ExScan && rank == 0 {
		p.want = slices.Clone(p.dst)
	}
	return p
}

// expect sets want and the counts. It returns the rank's input, and where the
// shorter buffer lies in the longer when they are in place.
func (p *part[T]) expect() (in []T, own int) {
	isRoot := p.rank == p.root
	switch p.kind {
	case schedule.AllReduce, schedule.Reduce:
		if isRoot || p.kind == schedule.AllReduce {
			p.want = p.reduced(p.size, 0)
		}
		in = p.input(p.rank, 0, p.count)
	case schedule.Scan:
		in, p.want = p.input(p.rank, 0, p.count), p.reduced(p.rank+1, 0)
	case schedule.ExScan:
		in, p.want = p.input(p.rank, 0, p.count), p.reduced(p.rank, 0) // partIn sets what rank 0 wants
	case schedule.ReduceScatter:
		own = p.rank * p.count
		in, p.want = p.input(p.rank, 0, p.size*p.count), p.reduced(p.size, own)
	case schedule.ReduceScatterV:
		own = p.before(0, p.rank)
		in, p.want = p.input(p.rank, 0, p.before(0, p.size)), p.reduced(p.size, own)[:p.share(0, p.rank)]
		for r := range p.size {
			p.srcCounts = append(p.srcCounts, p.share(0, r))
		}
	case schedule.Broadcast:
		in, p.want = p.input(p.rank, 0, p.count), p.input(p.root, 0, p.count)
	case schedule.AllGather, schedule.AllGatherV, schedule.Gather, schedule.GatherV:
		in = p.input(p.rank, 0, p.share(p.rank, p.root))
		if !isRoot && (p.kind == schedule.Gather || p.kind == schedule.GatherV) {
			break
		}
		for r := range p.size {
			if r == p.rank {
				own = len(p.want)
			}
			p.dstCounts = append(p.dstCounts, p.share(r, p.rank))
			p.want = append(p.want, p.input(r, 0, p.dstCounts[r])...)
		}
	case schedule.Scatter, schedule.ScatterV:
		own = p.before(p.root, p.rank)
		p.want = p.input(p.root, own, p.share(p.root, p.rank))
		if isRoot {
			in = p.input(p.root, 0, p.before(p.root, p.size))
			for r := range p.size {
				p.srcCounts = append(p.srcCounts, p.share(p.root, r))
			}
		}
	case schedule.AllToAll, schedule.AllToAllV:
		in = p.input(p.rank, 0, p.before(p.rank, p.size))
		for r := range p.size {
			p.srcCounts, p.dstCounts = append(p.srcCounts, p.share(p.rank, r)), append(p.dstCounts, p.share(r, p.rank))
			p.want = append(p.want, p.input(r, p.before(r, p.rank), p.dstCounts[r])...)
		}
	}
	return in, own
}

// call makes the blocking call.
func (p *part[T]) call(ctx context.Context, c *collectives.Comm) error {
	switch p.kind {
	case schedule.AllReduce:
		return collectives.AllReduce(ctx, c, p.dst, p.src, p.op)
	case schedule.Reduce:
		return collectives.Reduce(ctx, c, p.dst, p.src, p.op, p.root)
	case schedule.ReduceScatter:
		return collectives.ReduceScatter(ctx, c, p.dst, p.src, p.op)
	case schedule.ReduceScatterV:
		return collectives.ReduceScatterV(ctx, c, p.dst, p.src, p.srcCounts, p.op)
	case schedule.Scan:
		return collectives.Scan(ctx, c, p.dst, p.src, p.op)
	case schedule.ExScan:
		return collectives.ExScan(ctx, c, p.dst, p.src, p.op)
	case schedule.Broadcast:
		return collectives.Broadcast(ctx, c, p.dst, p.root)
	case schedule.AllGather:
		return collectives.AllGather(ctx, c, p.dst, p.src)
	case schedule.AllGatherV:
		return collectives.AllGatherV(ctx, c, p.dst, p.dstCounts, p.src)
	case schedule.AllToAll:
		return collectives.AllToAll(ctx, c, p.dst, p.src)
	case schedule.AllToAllV:
		return collectives.AllToAllV(ctx, c, p.dst, p.dstCounts, p.src, p.srcCounts)
	case schedule.Gather:
		return collectives.Gather(ctx, c, p.dst, p.src, p.root)
	case schedule.GatherV:
		return collectives.GatherV(ctx, c, p.dst, p.dstCounts, p.src, p.root)
	case schedule.Scatter:
		return collectives.Scatter(ctx, c, p.dst, p.src, p.root)
	case schedule.ScatterV:
		return collectives.ScatterV(ctx, c, p.dst, p.src, p.srcCounts, p.root)
	}
	return c.Barrier(ctx)
}

// start makes the non-blocking call.
func (p *part[T]) start(c *collectives.Comm) collectives.Request {
	return p.startOn(c, mem.Of(p.dst), mem.Of(p.src))
}

func (p *part[T]) startOn(c *collectives.Comm, dst, src mem.Buffer) collectives.Request {
	switch p.kind {
	case schedule.AllReduce:
		return c.IAllReduce(dst, src, p.op)
	case schedule.Reduce:
		return c.IReduce(dst, src, p.op, p.root)
	case schedule.ReduceScatter:
		return c.IReduceScatter(dst, src, p.op)
	case schedule.ReduceScatterV:
		return c.IReduceScatterV(dst, src, p.srcCounts, p.op)
	case schedule.Scan:
		return c.IScan(dst, src, p.op)
	case schedule.ExScan:
		return c.IExScan(dst, src, p.op)
	case schedule.Broadcast:
		return c.IBroadcast(dst, p.root)
	case schedule.AllGather:
		return c.IAllGather(dst, src)
	case schedule.AllGatherV:
		return c.IAllGatherV(dst, p.dstCounts, src)
	case schedule.AllToAll:
		return c.IAllToAll(dst, src)
	case schedule.AllToAllV:
		return c.IAllToAllV(dst, p.dstCounts, src, p.srcCounts)
	case schedule.Gather:
		return c.IGather(dst, src, p.root)
	case schedule.GatherV:
		return c.IGatherV(dst, p.dstCounts, src, p.root)
	case schedule.Scatter:
		return c.IScatter(dst, src, p.root)
	case schedule.ScatterV:
		return c.IScatterV(dst, src, p.srcCounts, p.root)
	}
	return c.IBarrier()
}

// check reports whether the call gave its result and left its input alone.
func (p *part[T]) check(tb testing.TB, c *collectives.Comm) bool {
	tb.Helper()
	same := func(name string, want, got []T) bool {
		if slices.Equal(want, got) {
			return true
		}
		i := 0
		for want[i] == got[i] {
			i++
		}
		return assert.Failf(tb, "wrong element", "%v by %s, in place %t: %s[%d] on rank %d is %v, not %v",
			p.testCase, c.LastAlgorithm(), p.kept == nil, name, i, p.rank, got[i], want[i])
	}
	return same("dst", p.want, p.dst) && same("src", p.kept, p.src[:len(p.kept)])
}

// run makes the blocking call and checks it.
func (p *part[T]) run(ctx context.Context, tb testing.TB, c *collectives.Comm) bool {
	tb.Helper()
	return assert.NoError(tb, p.call(ctx, c), "%v on rank %d", p.testCase, p.rank) && p.check(tb, c)
}

// Sets of ranks that work in place, a bit each.
const (
	noRanks   = 0
	allRanks  = -1
	someRanks = 0b110100101
)

// drive has this goroutine play every rank, and ends the test if that goes wrong.
func (tr testCase[T]) drive(ctx context.Context, tb testing.TB, comms []*collectives.Comm, inPlace int) {
	tb.Helper()
	parts, reqs := make([]*part[T], len(comms)), make([]collectives.Request, len(comms))
	for r, c := range comms {
		parts[r] = tr.part(r, inPlace>>r&1 == 1)
		reqs[r] = parts[r].start(c)
	}
	if err := collectives.WaitAll(ctx, reqs...); err != nil {
		tb.Fatalf("%v by %s, in place %b: %v", tr, comms[0].LastAlgorithm(), inPlace, err)
	}
	for r, p := range parts {
		if !p.check(tb, comms[r]) {
			tb.FailNow()
		}
	}
}

// everyMethod calls f for each operation with each of its algorithms, which it
// has forced on the communicators.
func everyMethod(tb testing.TB, comms []*collectives.Comm, f func(schedule.Kind, schedule.Algorithm)) {
	tb.Helper()
	for _, a := range schedule.Algorithms() {
		force(tb, comms, a.String())
		for _, kind := range schedule.Kinds() {
			if schedule.Has(a, kind) {
				f(kind, a)
			}
		}
	}
	force(tb, comms, "auto")
}

func force(tb testing.TB, comms []*collectives.Comm, choice string) {
	tb.Helper()
	for _, c := range comms {
		assert.NoError(tb, c.SetAlgorithm(choice))
	}
}

var reductions = []schedule.Kind{schedule.AllReduce, schedule.Reduce, schedule.ReduceScatter, schedule.ReduceScatterV, schedule.Scan}
