package program

import (
	"bytes"
	"encoding/binary"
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

// checkClosed checks what a region holds when its Close has returned, and poisons it.
func (r *run) checkClosed(g *region) {
	data := g.bytes()
	if err := g.checkCounter(binary.LittleEndian.Uint64(data), (*record).durable); err != nil {
		r.failf("%v: %w", g, err)
	}
	for at := range g.slots {
		for number, s := range g.slots[at] {
			op := Op{At: at, Slot: number}
			if err := s.checkFinal(binary.LittleEndian.Uint64(data[signalOffset(op):]), data[slotOffset(op):][:slotLen]); err != nil {
				r.failf("%v, slot %d of worker %d: %w", g, number, at, err)
			}
		}
	}
	g.memory.repoison(regionLen)
}

// checkCounter checks that a value of the counter is made of additions, and has those that are sure.
func (g *region) checkCounter(value uint64, sure func(*record) bool) error {
	for _, a := range g.additions {
		if sure(a) && value&a.access.addend == 0 {
			return fmt.Errorf("the counter lacks %v", a)
		}
		value &^= a.access.addend
	}
	if value != 0 {
		return fmt.Errorf("nobody added %#x to the counter", value)
	}
	return nil
}

func (s *slot) checkFinal(signals uint64, data []byte) error {
	var least, most uint64
	longest := 0
	for _, p := range s.puts {
		longest = max(longest, p.Size)
		if p.Kind == PutSignal {
			most++
			if p.durable() {
				least++
			}
		}
	}
	if signals < least || signals > most {
		return fmt.Errorf("it has had %d signals, not %d to %d", signals, least, most)
	}
	if rest := data[longest:]; bytes.Count(rest, []byte{0}) != len(rest) {
		return fmt.Errorf("it was written past the longest put, of %d bytes", longest)
	}
	if len(s.puts) == 0 {
		return nil
	}
	last := s.puts[len(s.puts)-1]
	arrived := last.durable() || last.Kind == PutSignal && signals == most
	if arrived && !last.access.overlapped && !bytes.HasPrefix(data, payload(last.started, last.Size)) {
		return fmt.Errorf("it lacks the bytes of %v", last)
	}
	return nil
}
