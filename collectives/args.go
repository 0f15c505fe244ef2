package collectives

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/tagwire/tagwire/collectives/reduce"
	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// args holds the arguments of a collective, and what prepare derives from them.
type args struct {
	kind                 schedule.Kind
	root                 int
	op                   Op
	dstBuf, srcBuf       mem.Buffer
	dstCounts, srcCounts []int
	invalid              error // a fault that the caller of do has already found
	traced               bool  // the call is in its region of a trace
	partOf               composite
	window               uint32 // if the call is the Barrier of a Fence, its window's number; otherwise 0

	operands
	elemType       reflect.Type
	elemID         uint64 // a hash of its fields, unless it is a number
	inPlace        bool
	onDevice       bool
	count          int
	counts         uint64 // a hash of the lists
	signatureCount uint64 // the count that all ranks must agree on
	own            int    // in place, src starts this many bytes after dst
	plan           *plan  // set by prepare if the call repeats the last one
}

// operands is what a call works on.
type operands struct {
	dst, src []byte
	elem     int // bytes, at least 1
	kernel   reduce.Kernel
	average  reduce.Type // of dst, if it is to be divided
	staged   mem.Buffer  // the caller's dst, if that is not contiguous and gets a result
	faces    []Face      // of an Exchange; valid only until its one round has begun
}

// name gives the call as the user knows it.
func (a *args) name() string {
	if a.partOf != 0 {
		return composites[a.partOf].name
	}
	return a.kind.String()
}

func hasRoot(k schedule.Kind) bool {
	return k == schedule.Reduce || k == schedule.Broadcast || k == schedule.Gather || k == schedule.Scatter ||
		k == schedule.GatherV || k == schedule.ScatterV
}

func reduces(k schedule.Kind) bool {
	return k == schedule.AllReduce || k == schedule.Reduce || k == schedule.ReduceScatter || k == schedule.ReduceScatterV ||
		k == schedule.Scan || k == schedule.ExScan
}

// prepare checks the arguments and fills in the rest of a. It needs no lock.
func (a *args) prepare(c *Comm) error {
	if p := c.planner.last.Load(); p != nil && a.repeats(p) {
		a.elem, a.average, a.own = p.checked.elem, p.checked.average, p.checked.own
		err := a.locate(c.rank)
		if err != nil || a.inPlace == p.key.inPlace && !a.onDevice {
			a.plan = p
			return err
		}
	}
	return a.check(c)
}

// check is prepare for a call that is not like the last.
func (a *args) check(c *Comm) error {
	if a.kind == schedule.Exchange {
		return a.checkFaces(c.planner.neighbours)
	}
	hasDst, hasSrc := a.kind != schedule.Barrier, a.kind != schedule.Barrier && a.kind != schedule.Broadcast
	if hasRoot(a.kind) && a.root != c.rank {
		if a.root < 0 || a.root >= c.Size() {
			return fmt.Errorf("root %d is out of range, for the communicator has ranks 0 to %d", a.root, c.Size()-1)
		}
		switch a.kind {
		case schedule.Reduce, schedule.Gather, schedule.GatherV:
			hasDst, a.dstBuf, a.dstCounts = false, mem.Buffer{}, nil
		case schedule.Scatter, schedule.ScatterV:
			hasSrc, a.srcBuf, a.srcCounts = false, mem.Buffer{}, nil
		}
	}
	if a.invalid != nil || a.dstBuf.Err() != nil || a.srcBuf.Err() != nil {
		return cmp.Or(a.invalid, a.dstBuf.Err(), a.srcBuf.Err())
	}

	typed := a.dstBuf
	if !hasDst || hasSrc && a.dstBuf == (mem.Buffer{}) {
		typed = a.srcBuf
	}
	a.elemType, a.elemID, a.elem = typed.Elem(), typed.ElemID(), max(typed.ElemSize(), 1)
	if a.srcBuf != (mem.Buffer{}) && a.srcBuf.Elem() != a.elemType {
		return fmt.Errorf("dst has elements of type %v, and src of type %v", a.dstBuf.Elem(), a.srcBuf.Elem())
	}
	if reduces(a.kind) {
		if err := a.prepareOp(hasDst); err != nil {
			return err
		}
	}
	own, err := a.checkLengths(c.rank, c.Size(), hasDst, hasSrc)
	if err != nil {
		return err
	}
	a.own = own * a.elem
	a.keepPairsTogether()
	if err := a.locate(c.rank); err != nil || a.op.code != opPreMulSum {
		return err
	}
	return a.preMultiply(c.rank)
}

// keepPairsTogether treats each two numbers as one element, if the operator is a user's and
// every count is even. Programs lay out (value, index) pairs that way, as MPI_2INT does, and a
// plan that split a pair would give them a wrong result and no error.
func (a *args) keepPairsTogether() {
	if a.op.user == nil || a.count%2 != 0 || slices.ContainsFunc(a.srcCounts, func(n int) bool { return n%2 != 0 }) {
		return
	}
	if _, numeric := reduce.TypeOf(a.elemType); numeric {
		a.count, a.elem, a.srcCounts = a.count/2, a.elem*2, slices.Clone(a.srcCounts)
		for i := range a.srcCounts {
			a.srcCounts[i] /= 2
		}
	}
}

func (a *args) prepareOp(hasDst bool) (err error) {
	if a.op.code == opAvg && (a.kind == schedule.Scan || a.kind == schedule.ExScan) {
		return errors.New("a scan cannot use Avg")
	}
	if a.op.code == opAvg && hasDst {
		_, a.average = a.op.arithmetic(a.elemType)
	}
	a.kernel, err = a.op.kernel(a.elemType)
	return err
}

// checkLengths sets the count, and returns where src starts in dst if the call is
// in place. That is negative if dst is a block of src.
func (a *args) checkLengths(rank, size int, hasDst, hasSrc bool) (own int, err error) {
	dst, src := a.dstBuf.Count(), a.srcBuf.Count()
	wantDst, wantSrc := dst, src
	switch a.kind {
	case schedule.Broadcast:
		a.count = dst
	case schedule.AllReduce, schedule.Reduce, schedule.Scan, schedule.ExScan:
		a.count, wantDst = src, src
	case schedule.AllGather, schedule.Gather:
		a.count, wantDst, own = src, src*size, src*rank
	case schedule.ReduceScatter, schedule.Scatter:
		a.count, wantSrc, own = dst, dst*size, -dst*rank
	case schedule.AllToAll:
		a.count, wantDst = src/size, src
		if src%size != 0 {
			return 0, fmt.Errorf("src has %d elements, which do not divide among %d ranks", src, size)
		}
	case schedule.AllGatherV, schedule.GatherV:
		a.count = src
		if hasDst {
			wantDst, own, err = a.sumCounts("dstCounts", a.dstCounts, rank, size)
			if err != nil {
				return 0, err
			}
			a.count, wantSrc = 0, a.dstCounts[rank]
		}
	case schedule.ScatterV:
		a.count = dst
		if hasSrc {
			wantSrc, own, err = a.sumCounts("srcCounts", a.srcCounts, rank, size)
			if err != nil {
				return 0, err
			}
			a.count, wantDst, own = 0, a.srcCounts[rank], -own
		}
	case schedule.ReduceScatterV:
		wantSrc, own, err = a.sumCounts("counts", a.srcCounts, rank, size)
		if err != nil {
			return 0, err
		}
		a.count, wantDst, own = slices.Max(a.srcCounts), a.srcCounts[rank], -own
	case schedule.AllToAllV:
		var dstErr, srcErr error
		wantDst, _, dstErr = a.sumCounts("dstCounts", a.dstCounts, rank, size)
		wantSrc, _, srcErr = a.sumCounts("srcCounts", a.srcCounts, rank, size)
		if err := cmp.Or(dstErr, srcErr); err != nil {
			return 0, err
		}
		if in, out := a.dstCounts[rank], a.srcCounts[rank]; in != out {
			return 0, fmt.Errorf("rank %d sends itself %d elements and expects %d", rank, out, in)
		}
	}

	switch {
	case a.kind == schedule.AllGatherV || a.kind == schedule.ReduceScatterV:
		a.signatureCount = a.counts
	case a.kind == schedule.Barrier:
		a.signatureCount = uint64(a.window)
	case !a.kind.Variable():
		a.signatureCount = uint64(a.count)
	}
	switch {
	case hasDst && dst != wantDst:
		return 0, fmt.Errorf("dst has %d elements, and needs exactly %d with %d in src and %d ranks", dst, wantDst, src, size)
	case hasSrc && src != wantSrc:
		return 0, fmt.Errorf("src has %d elements, and needs exactly %d with %d in dst and %d ranks", src, wantSrc, dst, size)
	}
	return own, nil
}

// sumCounts returns the sum of all the counts and of those before rank's, and
// adds them to the hash.
func (a *args) sumCounts(name string, counts []int, rank, size int) (total, before int, err error) {
	if len(counts) != size {
		return 0, 0, fmt.Errorf("%s has %d entries, and there are %d ranks", name, len(counts), size)
	}
	for r, n := range counts {
		if n < 0 || n > math.MaxInt-total {
			return 0, 0, fmt.Errorf("%s[%d] is %d, which is out of range", name, r, n)
		}
		if r == rank {
			before = total
		}
		total += n
		a.counts = (a.counts ^ a.counts>>32 + uint64(n) + 1) * 0x9e3779b97f4a7c15
	}
	return total, before, nil
}

// locate finds the operands' memory, staging what is not contiguous.
func (a *args) locate(rank int) error {
	var dstContiguous, srcContiguous bool
	a.dst, dstContiguous = a.dstBuf.Bytes()
	a.src, srcContiguous = a.srcBuf.Bytes()
	if !dstContiguous || !srcContiguous {
		if a.device() != nil {
			return a.locateOnDevice()
		}
		if !srcContiguous {
			a.src = pack(a.srcBuf)
		}
		if !dstContiguous {
			a.dst = pack(a.dstBuf)
			if a.kind != schedule.Broadcast || a.root != rank {
				a.staged = a.dstBuf
			}
		}
	}
	if !overlapping(a.dst, a.src) {
		return nil
	}
	return a.checkInPlace(distance(a.dst, a.src))
}

// checkInPlace accepts overlapping buffers only if the call is in place. src starts distance bytes after dst.
func (a *args) checkInPlace(distance int) error {
	if distance != a.own {
		return errors.New("dst and src overlap, and the call is not in place: they must coincide, or one must be this rank's block of the other")
	}
	if a.kind == schedule.AllToAllV && !slices.Equal(a.dstCounts, a.srcCounts) {
		return errors.New("dst and src overlap, and their counts differ")
	}
	a.inPlace = true
	return nil
}

func pack(buf mem.Buffer) []byte {
	packed := make([]byte, buf.Len(), max(buf.Len(), minScratch))
	for offset := 0; offset < len(packed); offset += tl.MaxCopy {
		buf.CopyOut(packed[offset:min(offset+tl.MaxCopy, len(packed))], offset)
	}
	return packed
}
