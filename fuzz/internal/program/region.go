package program

import (
	"fmt"

	"github.com/tagwire/tagwire/worker"
)

// A region has a counter that every peer adds to, and then slots. Each slot is written by one
// peer, and starts with the counter of its signals.
const (
	regionsEach = 2 // of the heap, and from mem.Alloc
	slotsEach   = 2
	slotLen     = 20_000
	regionLen   = 8 + maxWorkers*slotsEach*(8+slotLen)

	// An addition adds a power of 4 of its own, so that the counter shows which have been made,
	// and one that is made twice.
	maxAdditions = 32
)

type region struct {
	*worker.Region
	owner, number int
	memory        buffer

	closing   *record
	final     []byte           // what it held when its Close returned
	confirmed [maxWorkers]bool // these had closed their endpoints before the region began to close
	additions []*record
	slots     [maxWorkers][slotsEach]slot
}

func (g *region) String() string { return fmt.Sprintf("region %d of worker %d", g.number, g.owner) }

// A slot is what the model knows of a part of a region.
type slot struct {
	pending []*record // puts and gets
	puts    []*record // all, in the order started
}

func signalOffset(op Op) int { return 8 + (op.At*slotsEach+op.Slot)*(8+slotLen) }
func slotOffset(op Op) int   { return signalOffset(op) + 8 }

func (r *run) addRegions(owner int) {
	for number, kind := range [regionsEach]Memory{Heap, Shared} {
		memory, err := newBuffer(kind, regionLen)
		if err != nil {
			r.failf("%w", err)
			return
		}
		g := &region{owner: owner, number: number, memory: memory}
		r.regions[owner][number] = g
		clear(g.bytes())
		g.Region, err = r.workers[owner].Expose(memory.Buffer, worker.ReadWrite)
		if err != nil {
			r.failf("%w", err)
		}
	}
}

func (g *region) bytes() []byte { return g.memory.backing[margin:][:regionLen] }

func (h *history) allRegions(yield func(*region) bool) {
	for _, regions := range h.regions {
		for _, g := range regions {
			if g != nil && !yield(g) {
				return
			}
		}
	}
}

func (r *run) closeRegion(op Op) {
	g := r.regions[op.Peer][op.Region]
	if g.closing != nil {
		return
	}
	for peer := range r.workers {
		g.confirmed[peer] = r.confirmed[peer][g.owner]
		r.mayAbort[g.owner][peer] = r.evictionsFail
	}
	op.At = g.owner
	g.closing = r.begin(op)
	g.closing.access, g.closing.closed = &access{region: g}, make(chan error, 1)
	go func() { g.closing.closed <- g.Close(r.ctx) }()
}

func (r *run) closeRegions() {
	for g := range r.allRegions {
		r.do(Op{Kind: CloseRegion, Peer: g.owner, Region: g.number})
	}
	r.settle()
}
