package tagmatch

import (
	"slices"

	"github.com/tagwire/tagwire/internal/hashtab"
)

// maxSpares is the most empty indexes that a queue keeps for reuse.
const maxSpares = 16

// An index sorts entries into buckets by the bits that count in one class. A
// bucket is a ring in order of arrival, and the table points to its oldest entry.
type index[T any] struct {
	class
	slot    int // which of an entry's links the rings run through
	buckets hashtab.Table[*Entry[T]]

	// Posted does not use these for the indexes of classes, which it keeps up to date together.
	upTo   uint64 // it holds exactly the entries with a seq up to this
	usedAt uint64 // the queue's clock at the last lookup
}

// A link is an entry's place in a bucket. It is zero when not in use.
type link[T any] struct{ prev, next *Entry[T] }

// link returns e's link for a slot that [Entry.reserve] has made room for.
func (e *Entry[T]) link(slot int) *link[T] {
	if slot == 0 {
		return &e.first
	}
	return &(*e.more)[slot-1]
}

// reserve makes room for a link in a slot above 0. The room is kept for reuse.
func (e *Entry[T]) reserve(slot int) {
	if e.more == nil {
		e.more = new([]link[T])
	}
	for len(*e.more) < slot {
		*e.more = append(*e.more, link[T]{})
	}
}

// oldest returns the oldest entry in the bucket for a source and tag, or nil.
func (x *index[T]) oldest(source, tag uint64) *Entry[T] {
	return x.buckets.Get(source&x.sourceMask, tag&x.mask)
}

// add enters e, which is newer than every entry in x.
func (x *index[T]) add(e *Entry[T]) {
	if x.slot > 0 {
		e.reserve(x.slot)
	}
	source, tag := e.key.source&x.sourceMask, e.key.tag&x.mask
	bucket := x.buckets.Entry(source, tag)
	oldest := *bucket
	if oldest == nil {
		*bucket, *e.link(x.slot) = e, link[T]{e, e}
		return
	}
	newest := oldest.link(x.slot).prev
	*e.link(x.slot) = link[T]{newest, oldest}
	newest.link(x.slot).next = e
	oldest.link(x.slot).prev = e
}

// remove takes out e, which is in x.
func (x *index[T]) remove(e *Entry[T]) {
	source, tag := e.key.source&x.sourceMask, e.key.tag&x.mask
	own := e.link(x.slot)
	prev, next := own.prev, own.next
	*own = link[T]{}
	if next == e {
		x.buckets.Delete(source, tag)
		return
	}
	prev.link(x.slot).next = next
	next.link(x.slot).prev = prev
	if prev.seq > e.seq { // the ring wraps only at its oldest entry
		x.buckets.Put(source, tag, next)
	}
}

// An indexSet holds a queue's indexes, at most one for a class.
type indexSet[T any] struct {
	live  []*index[T]
	spare []*index[T] // empty, and kept for their tables
}

// find returns the live index of a class, or nil.
func (s *indexSet[T]) find(c class) *index[T] {
	for _, x := range s.live {
		if x.class == c {
			return x
		}
	}
	return nil
}

// open makes an empty index and puts it at live[at].
func (s *indexSet[T]) open(c class, slot, at int) *index[T] {
	if len(s.spare) == 0 {
		s.spare = append(s.spare, new(index[T]))
	}
	// A table that served this class before is likely to be of the right size.
	i := max(0, slices.IndexFunc(s.spare, func(x *index[T]) bool { return x.class == c }))
	x := s.spare[i]
	s.spare = slices.Delete(s.spare, i, i+1)
	x.class, x.slot, x.upTo = c, slot, 0
	s.live = slices.Insert(s.live, at, x)
	return x
}

// close retires live[at], which is empty.
func (s *indexSet[T]) close(at int) {
	if len(s.spare) < maxSpares {
		s.spare = append(s.spare, s.live[at])
	}
	s.live = slices.Delete(s.live, at, at+1)
}
