package tagmatch

// Posted is a queue of receives that wait for messages. Each is an [Entry] with a
// value of type T. The zero Posted is empty and ready to use. It must not be copied after
// use, and is not safe for concurrent use.
type Posted[T any] struct {
	list list[T]

	// Each entry with a seq up to indexed is in the index of its own class.
	indexes indexSet[T]
	indexed uint64
	// bySource sorts entries by source alone. Only RemoveFrom adds to it.
	bySource index[T]

	watchers []*Entry[T] // see Watch
}

// Len returns the number of receives in the queue.
func (q *Posted[T]) Len() int { return q.list.len + len(q.watchers) }

// Add queues e, which is in no queue, as a receive.
func (q *Posted[T]) Add(e *Entry[T], sel Selector) { q.list.push(e, sel) }

// Match removes the oldest receive that selects a message with this source and
// tag, and returns its value.
func (q *Posted[T]) Match(source PeerID, tag uint64) (v T, ok bool) {
	// The usual case makes no call, and so saves no registers.
	if e := q.list.head; e != nil && e.key.Matches(source, tag) && e.seq > max(q.indexed, q.bySource.upTo) {
		return q.list.remove(e), true
	}
	if e := q.search(source, tag); e != nil {
		return q.remove(e), true
	}
	return v, false
}

// Has reports whether Match would find a receive.
func (q *Posted[T]) Has(source PeerID, tag uint64) bool {
	return q.list.len != 0 && q.search(source, tag) != nil
}

// search returns the oldest receive that fits, or nil.
func (q *Posted[T]) search(source PeerID, tag uint64) *Entry[T] {
	e := q.list.head
	for tried := 1; e != nil && !e.key.Matches(source, tag); tried++ {
		// If there is one index and it is up to date, a lookup is cheaper than the rest of the window.
		e = e.next
		if e != nil && (tried == window || q.indexed == q.list.seq && len(q.indexes.live) == 1) {
			return q.lookUp(source, tag)
		}
	}
	return e
}

// Cancel removes e from the queue, or reports false if it is in none.
func (q *Posted[T]) Cancel(e *Entry[T]) bool {
	if e.seq == 0 {
		return q.removeWatchers(nil, func(w *Entry[T]) bool { return w == e }) != nil
	}
	q.remove(e)
	return true
}

// RemoveFunc removes the receives for which drop returns true, and returns their
// values, oldest first. The function must not use the queue.
func (q *Posted[T]) RemoveFunc(drop func(sel Selector, v T) bool) []T {
	var removed []T
	for e := q.list.head; e != nil; {
		next := e.next
		if drop(e.key, e.Value) {
			removed = append(removed, q.remove(e))
		}
		e = next
	}
	return q.removeWatchers(removed, func(e *Entry[T]) bool { return drop(e.key, e.Value) })
}

// RemoveFrom removes the receives that name a source, and returns their values,
// oldest first. Its amortised cost does not grow with the number of other
// receives, as that of RemoveFunc does.
func (q *Posted[T]) RemoveFrom(source PeerID) []T {
	x := &q.bySource
	x.class, x.slot = class{sourceMask: allBits}, 1
	for e := q.list.after(x.upTo); e != nil; e = e.next {
		q.list.steps++
		if _, named := e.key.Source(); named {
			x.add(e)
		}
	}
	x.upTo = q.list.seq

	var removed []T
	for e := x.oldest(source.id, 0); e != nil; e = x.oldest(source.id, 0) {
		removed = append(removed, q.remove(e))
	}
	return q.removeWatchers(removed, func(e *Entry[T]) bool {
		from, named := e.key.Source()
		return named && from == source
	})
}

// lookUp returns the oldest receive that fits, or nil. In each class only one bucket can fit,
// so it compares the oldest entry of each such bucket.
func (q *Posted[T]) lookUp(source PeerID, tag uint64) *Entry[T] {
	if q.indexed != q.list.seq {
		q.catchUp()
	}
	var best *Entry[T]
	for i := len(q.indexes.live) - 1; i >= 0; i-- {
		q.list.steps++
		x := q.indexes.live[i]
		if x.buckets.Len() == 0 {
			q.indexes.close(i)
		} else if e := x.oldest(source.id, tag); e != nil && (best == nil || e.seq < best.seq) {
			best = e
		}
	}
	return best
}

// catchUp indexes the receives that were added since it last ran.
func (q *Posted[T]) catchUp() {
	for e := q.list.after(q.indexed); e != nil; e = e.next {
		q.list.steps++
		x := q.indexes.find(e.key.class())
		if x == nil {
			x = q.indexes.open(e.key.class(), 0, len(q.indexes.live))
			x.buckets.Sparse = true // the memory of receives, unlike that of messages, has no limit
		}
		x.add(e)
		e.home = x
	}
	q.indexed = q.list.seq
}

func (q *Posted[T]) remove(e *Entry[T]) T {
	if e.seq <= max(q.indexed, q.bySource.upTo) {
		q.unindex(e)
	}
	return q.list.remove(e)
}

// unindex takes e out of the indexes that hold it. An index that becomes empty is closed by
// the next lookup.
func (q *Posted[T]) unindex(e *Entry[T]) {
	if e.home != nil {
		e.home.remove(e)
		e.home = nil
	}
	if _, named := e.key.Source(); named && e.seq <= q.bySource.upTo {
		q.bySource.remove(e)
	}
}
