package ring

import "fmt"

const (
	// ExchangeSize is the length of an exchange buffer, which holds any body.
	ExchangeSize = 64 << 10
	// minExchanged is the shortest body that may take one.
	minExchanged = 8 << 10
	// maxExchangeBuffers is the most that two ports can share.
	maxExchangeBuffers = 64
)

// exchangeBuffers are buffers that change owner each time that they carry a body.
//
// A body ends up in the cache of the side that read it. That side can overwrite it at once,
// while the sender would first have to fetch each line back. So a buffer belongs to the side
// that last received it, and goes back only with a body in it. When long bodies go both ways,
// each line then crosses between the cores once for each body instead of twice. When they go
// one way, the sender soon has no buffer and uses the bulk area.
//
// Buffers are numbered from 1, so that 0 can mean none.
type exchangeBuffers struct {
	memory []byte
	stack  []uint8 // those that this side holds; the last to arrive is on top, as it is likeliest to be cached
	held   uint64  // the same buffers, as a bit set

	// The latest arrival joins the stack once its frame has been consumed.
	received uint8
	frame    uint32
}

// Share gives the port its exchange buffers, in memory that the peer's port is given too. The
// length of memory is an even multiple of [ExchangeSize], up to 4 MiB. Each side starts with
// half of the buffers, and first is set on one side only.
func (p *Port) Share(memory []byte, first bool) {
	each := len(memory) / ExchangeSize / 2
	if 2*each > maxExchangeBuffers || 2*each*ExchangeSize != len(memory) {
		panic(fmt.Sprintf("ring: bad size %d for exchange buffers", len(memory)))
	}
	p.exchange = exchangeBuffers{memory: memory, stack: make([]uint8, 0, 2*each)}
	for i := 1; i <= each; i++ {
		if first {
			p.exchange.push(uint8(i))
		} else {
			p.exchange.push(uint8(each + i))
		}
	}
}

func (s *exchangeBuffers) push(number uint8) {
	s.stack, s.held = append(s.stack, number), s.held|1<<(number-1)
}

func (s *exchangeBuffers) body(number uint8, n int) []byte {
	return s.memory[int(number-1)*ExchangeSize:][:n:n]
}

// holdsAny reports whether this side has a buffer to send in. tail is the number of frames that it
// has consumed.
func (s *exchangeBuffers) holdsAny(tail uint32) bool {
	s.reclaim(tail)
	return len(s.stack) > 0
}

// next returns the first n bytes of the buffer that pop will give up.
func (s *exchangeBuffers) next(n int) []byte { return s.body(s.stack[len(s.stack)-1], n) }

func (s *exchangeBuffers) pop() (number uint8) {
	number = s.stack[len(s.stack)-1]
	s.stack, s.held = s.stack[:len(s.stack)-1], s.held&^(1<<(number-1))
	return number
}

// receive returns the n bytes of frame tail, which lie in the buffer with the given number. It
// returns nil if the peer cannot have held that buffer. It may be called again for a frame.
func (s *exchangeBuffers) receive(number uint8, n, tail uint32) []byte {
	s.reclaim(tail)
	if int(number) > cap(s.stack) || s.held&(1<<(number-1)) != 0 {
		return nil
	}
	s.received, s.frame = number, tail
	return s.body(number, int(n))
}

// reclaim makes the last buffer received available for sending, once its frame is consumed.
func (s *exchangeBuffers) reclaim(tail uint32) {
	if s.received != 0 && s.frame != tail {
		s.push(s.received)
		s.received = 0
	}
}
