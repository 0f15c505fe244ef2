package tagmatch

const (
	// window is how many of the oldest entries a lookup tries before it turns
	// to the indexes.
	window = 8
	// maxFree is the most entries that a queue keeps for reuse.
	maxFree = 1 << 15
)

// A Ticket names an entry of a queue, so that it can be cancelled. It goes stale
// when the entry leaves the queue. The zero Ticket names nothing.
type Ticket[T any] struct {
	list  *list[T]
	entry *entry[T]
	seq   uint64
}

// An entry is a queued receive or message.
type entry[T any] struct {
	prev, next *entry[T]
	seq        uint64   // the order of arrival, from 1; 0 once removed
	key        Selector // a message uses only tag and source
	value      T

	first link[T]    // its place in the index with slot 0
	more  *[]link[T] // its places in the others
	home  *index[T]  // the index of a receive's class, if it is in that
}

// A list holds a queue's entries in order of arrival.
type list[T any] struct {
	head, tail *entry[T]
	len        int
	seq        uint64 // of the entry added last

	free    *entry[T] // chained by next
	freeLen int

	// steps counts the entries and indexes visited outside the window. It is the
	// measure by which tests hold the cost flat without a clock.
	steps uint64
}

// push appends an entry.
func (l *list[T]) push(key Selector, v T) Ticket[T] {
	e := l.free
	if e != nil {
		l.free = e.next
		l.freeLen--
	} else {
		e = new(entry[T])
	}
	l.seq++
	l.len++
	e.seq, e.key, e.value, e.prev, e.next = l.seq, key, v, l.tail, nil
	if l.tail != nil {
		l.tail.next = e
	} else {
		l.head = e
	}
	l.tail = e
	return Ticket[T]{l, e, e.seq}
}

// remove takes out an entry that is in no index, and returns its value.
func (l *list[T]) remove(e *entry[T]) T {
	if e.prev != nil {
		e.prev.next = e.next
	} else {
		l.head = e.next
	}
	if e.next != nil {
		e.next.prev = e.prev
	} else {
		l.tail = e.prev
	}
	l.len--

	var zero T
	v := e.value
	e.seq, e.value, e.prev, e.next = 0, zero, nil, nil
	if l.freeLen < maxFree {
		e.next, l.free = l.free, e
		l.freeLen++
	}
	return v
}

// holds reports whether t names an entry that is still in l.
func (l *list[T]) holds(t Ticket[T]) bool { return t.list == l && t.entry.seq == t.seq }

// after returns the oldest entry that is newer than seq, or nil. It takes time in
// proportion to the number of newer ones.
func (l *list[T]) after(seq uint64) *entry[T] {
	if l.head != nil && l.head.seq > seq {
		return l.head
	}
	var oldest *entry[T]
	for e := l.tail; e != nil && e.seq > seq; e = e.prev {
		oldest = e
		l.steps++
	}
	return oldest
}
