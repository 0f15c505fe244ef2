package ring

import (
	"fmt"

	"github.com/tagwire/tagwire/internal/sys/memcopy"
)

const (
	// ShuttleSize is the length of a shuttle, which holds any body.
	ShuttleSize = 64 << 10
	// minShuttled is the shortest body that may take one.
	minShuttled = 8 << 10
	// maxShuttles is the most that two ports can share.
	maxShuttles = 64
)

// shuttles are buffers that pass to and fro between two ports, each carrying one body.
//
// The lines of a body end up in the cache of the side that read it. So that side can write
// them again at once, while the sender would first have to fetch each of them back. A shuttle
// therefore belongs to whoever last received it, and returns only with a body in it. Where
// long bodies go both ways, each line then crosses between the cores once a body instead
// of twice. Where they go one way, the sender soon has no shuttle and uses the bulk area.
//
// Shuttles are numbered from 1, so that 0 can mean none.
type shuttles struct {
	memory []byte
	stack  []uint8 // those that this side holds; the last to arrive, and warmest, is on top
	held   uint64  // the same, a bit each

	// The latest arrival joins the stack once its frame has been consumed.
	docked uint8
	frame  uint32
}

// Share gives the port shuttles in memory that the peer's port is given too. Its length
// is an even multiple of [ShuttleSize], up to 4 MiB. Each side starts with half of
// them, and first is set on one side only.
func (p *Port) Share(memory []byte, first bool) {
	each := len(memory) / ShuttleSize / 2
	if 2*each > maxShuttles || 2*each*ShuttleSize != len(memory) {
		panic(fmt.Sprintf("ring: bad size %d for shuttles", len(memory)))
	}
	p.shuttles = shuttles{memory: memory, stack: make([]uint8, 0, 2*each)}
	for i := 1; i <= each; i++ {
		if first {
			p.shuttles.push(uint8(i))
		} else {
			p.shuttles.push(uint8(each + i))
		}
	}
}

func (s *shuttles) push(number uint8) {
	s.stack, s.held = append(s.stack, number), s.held|1<<(number-1)
}

func (s *shuttles) body(number uint8, n int) []byte {
	return s.memory[int(number-1)*ShuttleSize:][:n:n]
}

// load copies body into a shuttle and returns its number, or 0 if this side has none.
// The consumer has got as far as frame tail.
func (s *shuttles) load(body []byte, tail uint32) uint8 {
	s.undock(tail)
	if len(s.stack) == 0 {
		return 0
	}
	number := s.stack[len(s.stack)-1]
	s.stack, s.held = s.stack[:len(s.stack)-1], s.held&^(1<<(number-1))
	memcopy.Fetch(s.body(number, len(body)), body)
	return number
}

// dock returns the body of frame tail, which says that its n bytes are in a shuttle. It
// returns nil if the peer cannot have held that one. It may be repeated for a frame.
func (s *shuttles) dock(number uint8, n, tail uint32) []byte {
	s.undock(tail)
	if int(number) > cap(s.stack) || s.held&(1<<(number-1)) != 0 {
		return nil
	}
	s.docked, s.frame = number, tail
	return s.body(number, int(n))
}

func (s *shuttles) undock(tail uint32) {
	if s.docked != 0 && s.frame != tail {
		s.push(s.docked)
		s.docked = 0
	}
}
