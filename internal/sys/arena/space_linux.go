package arena

// A space keeps track of which offsets of the memory file are free.
type space struct {
	end   uint64               // every offset from here on is free
	holes *rangeTree[struct{}] // the free ranges before end; none touches another, or end
}

// take returns the start of the first free range of the given length, which is then in use.
func (s *space) take(length uint64) uint64 {
	hole := s.holes.firstFit(length)
	if hole == nil {
		s.end += length
		return s.end - length
	}
	s.holes = s.holes.remove(hole.start)
	if hole.length > length {
		s.holes = s.holes.insert(hole.start+length, hole.length-length, struct{}{})
	}
	return hole.start
}

// put frees a range, and merges it with its free neighbours.
func (s *space) put(start, length uint64) {
	end := start + length
	if before := s.holes.floor(start); before != nil && before.start+before.length == start {
		s.holes, start = s.holes.remove(before.start), before.start
	}
	if after := s.holes.floor(end); after != nil && after.start == end {
		s.holes, end = s.holes.remove(after.start), end+after.length
	}
	if end == s.end {
		s.end = start
		return
	}
	s.holes = s.holes.insert(start, end-start, struct{}{})
}
