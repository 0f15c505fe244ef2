package schedule

import "math/bits"

func (s Span) end() int { return s.Offset + s.Len }

// part returns n elements of s, from offset on.
func (s Span) part(offset, n int) Span { return Span{s.Area, s.Offset + offset, n} }

// clip is part, but leaves out what lies beyond the end of s.
func (s Span) clip(offset, n int) Span {
	offset = min(offset, s.Len)
	return s.part(offset, min(n, s.Len-offset))
}

// share returns the ith of n nearly equal parts of s.
func (s Span) share(i, n int) Span { return s.shares(i, i+1, n) }

// shares returns parts i to j-1 of n nearly equal parts of s.
func (s Span) shares(i, j, n int) Span {
	each, over := s.Len/n, s.Len%n
	from, to := i*each+min(i, over), j*each+min(j, over)
	return s.part(from, to-from)
}

// blocks is a span cut into consecutive blocks.
type blocks struct {
	whole   Span
	n       int
	offsets []int // n+1 of them, or nil if the blocks are nearly equal
}

// cut divides s into n blocks: of the given lengths, or nearly equal if there are none.
func (s Span) cut(n int, counts []int) blocks {
	b := blocks{whole: s, n: n}
	if counts != nil {
		b.offsets = make([]int, n+1)
		for i, count := range counts {
			b.offsets[i+1] = b.offsets[i] + count
		}
	}
	return b
}

func (b blocks) at(i int) Span { return b.run(i, i+1) }

// run returns blocks i to j-1.
func (b blocks) run(i, j int) Span {
	if b.offsets == nil {
		return b.whole.shares(i, j, b.n)
	}
	return b.whole.part(b.offsets[i], b.offsets[j]-b.offsets[i])
}

func sum(counts []int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// log2 rounds down.
func log2(n int) int { return bits.Len(uint(n)) - 1 }
