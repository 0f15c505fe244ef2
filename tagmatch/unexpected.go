package tagmatch

// minIdle is how many operations an unused index is kept for at least, so that a short queue
// does not keep rebuilding its indexes.
const minIdle = 64

// maxIndexes bounds the memory of a message, which has a place in every index.
const maxIndexes = 32

// Unexpected is a queue of messages that wait for receives. Each carries a value
// of type T. The zero Unexpected is empty and ready to use. It must not be copied
// after use, and is not safe for concurrent use.
type Unexpected[T any] struct {
	// OnAdd, unless it is nil, is called with the value of each message that has been added.
	OnAdd func(T)

	list list[T]

	// A message could be wanted by a selector of any class, so it goes in every
	// index, each through a slot of its own. They are sorted by slot.
	indexes indexSet[T]
	// clock counts lookups and removals that had indexes to deal with.
	clock uint64
}

// Len returns the number of messages in the queue.
func (q *Unexpected[T]) Len() int { return q.list.len }

// Add queues e, which is in no queue, as a message.
func (q *Unexpected[T]) Add(e *Entry[T], source PeerID, tag uint64) {
	q.list.push(e, Selector{tag: tag, source: source.id})
	if q.OnAdd != nil {
		q.OnAdd(e.Value)
	}
}

// Claim removes the oldest message that sel selects, and returns its value.
func (q *Unexpected[T]) Claim(sel Selector) (v T, ok bool) {
	if q.list.len != 0 {
		v, ok = q.claim(sel)
	}
	return
}

// claim is apart from Claim so that the usual case, an empty queue, is inlined.
func (q *Unexpected[T]) claim(sel Selector) (v T, ok bool) {
	if e := q.oldest(sel); e != nil {
		return q.remove(e), true
	}
	return v, false
}

// Peek is Claim that leaves the message in the queue.
func (q *Unexpected[T]) Peek(sel Selector) (v T, ok bool) {
	if e := q.oldest(sel); e != nil {
		return e.Value, true
	}
	return v, false
}

// Has reports whether Claim would find a message.
func (q *Unexpected[T]) Has(sel Selector) bool { return q.list.len != 0 && q.oldest(sel) != nil }

// oldest returns the oldest message that fits, or nil.
func (q *Unexpected[T]) oldest(sel Selector) *Entry[T] {
	e := q.list.head
	for tried := 1; e != nil && !sel.Matches(PeerID{e.key.source}, e.key.tag); tried++ {
		e = e.next
		if tried == window && e != nil {
			return q.lookUp(sel)
		}
	}
	return e
}

// Cancel removes e from the queue, or reports false if it is in none.
func (q *Unexpected[T]) Cancel(e *Entry[T]) bool {
	if e.seq == 0 {
		return false
	}
	q.remove(e)
	return true
}

// RemoveFunc removes the messages for which drop returns true, and returns their
// values, oldest first. The function must not use the queue.
func (q *Unexpected[T]) RemoveFunc(drop func(source PeerID, tag uint64, v T) bool) []T {
	var removed []T
	for e := q.list.head; e != nil; {
		next := e.next
		if drop(PeerID{e.key.source}, e.key.tag, e.Value) {
			removed = append(removed, q.remove(e))
		}
		e = next
	}
	return removed
}

// lookUp returns the oldest message that fits, or nil, from the index of the
// selector's class. It makes that index, or brings it up to date, first.
func (q *Unexpected[T]) lookUp(sel Selector) *Entry[T] {
	x := q.indexes.find(sel.class())
	if x == nil {
		if len(q.indexes.live) == maxIndexes {
			return q.search(sel)
		}
		slot := 0
		for slot < len(q.indexes.live) && q.indexes.live[slot].slot == slot {
			slot++
		}
		x = q.indexes.open(sel.class(), slot, slot)
	}
	if x.upTo != q.list.seq {
		for e := q.list.after(x.upTo); e != nil; e = e.next {
			q.list.steps++
			x.add(e)
		}
		x.upTo = q.list.seq
	}
	x.usedAt = q.clock
	e := x.oldest(sel.source, sel.tag)
	if e == nil {
		q.tick() // a hit ticks when it is removed
	}
	return e
}

// search is lookUp for a class that can have no index until another expires.
func (q *Unexpected[T]) search(sel Selector) *Entry[T] {
	for e := q.list.head; e != nil; e = e.next {
		q.list.steps++
		if sel.Matches(PeerID{e.key.source}, e.key.tag) {
			return e
		}
	}
	q.tick()
	return nil
}

func (q *Unexpected[T]) remove(e *Entry[T]) T {
	if len(q.indexes.live) == 0 {
		return q.list.remove(e)
	}
	for _, x := range q.indexes.live {
		if e.seq <= x.upTo {
			x.remove(e)
		}
	}
	v := q.list.remove(e)
	q.tick()
	return v
}

// tick advances the clock, and drops all indexes if the queue is empty. Otherwise it drops any
// that has been unused for more operations than there are messages, so that the cost of
// rebuilding it is constant per operation.
func (q *Unexpected[T]) tick() {
	q.clock++
	for i := len(q.indexes.live) - 1; i >= 0; i-- {
		q.list.steps++
		x := q.indexes.live[i]
		if q.list.len > 0 && q.clock-x.usedAt <= uint64(q.list.len)+minIdle {
			continue
		}
		for e := q.list.head; e != nil && e.seq <= x.upTo; e = e.next {
			q.list.steps++
			x.remove(e)
		}
		q.indexes.close(i)
	}
}
