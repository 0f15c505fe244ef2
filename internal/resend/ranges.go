package resend

import (
	"slices"
	"sort"
)

// Ranges records which bytes of a message have arrived. Pieces that come in order take one
// entry between them. The zero value is empty.
type Ranges struct{ spans []span } // in order, and not touching

type span struct{ from, to int }

// Add records the bytes from one offset up to another.
func (r *Ranges) Add(from, to int) {
	first := sort.Search(len(r.spans), func(i int) bool { return r.spans[i].to >= from })
	end := first
	for ; end < len(r.spans) && r.spans[end].from <= to; end++ {
		from, to = min(from, r.spans[end].from), max(to, r.spans[end].to)
	}
	r.spans = slices.Replace(r.spans, first, end, span{from, to})
}

// Len returns the number of separate ranges.
func (r *Ranges) Len() int { return len(r.spans) }

// FirstGap returns the first range that is missing from a message of size bytes. It is empty if none is.
func (r *Ranges) FirstGap(size int) (from, to int) {
	rest := r.spans
	if len(rest) > 0 && rest[0].from == 0 {
		from, rest = rest[0].to, rest[1:]
	}
	if len(rest) > 0 {
		return from, rest[0].from
	}
	return from, size
}

// Clear empties r, and keeps its memory.
func (r *Ranges) Clear() { r.spans = r.spans[:0] }
