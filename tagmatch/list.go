package tagmatch

// window is how many of the oldest entries a lookup tries before it turns to the
// indexes.
const window = 8

// An Entry is a place in a queue. It is meant to be embedded in the receive or
// message that it stands for, so that queueing allocates nothing. It is in at most
// one queue at a time, and can be added again once it has left. It must not be
// copied after use.
type Entry[T any] struct {
	// Value is what the queue returns for the entry.
	Value T

	prev, next *Entry[T]
	seq        uint64   // the order of arrival, from 1; 0 while in no queue
	key        Selector // a message uses only tag and source

	home  *index[T]  // the index of a receive's class, if it is in that
	first link[T]    // its place in the index with slot 0
	more  *[]link[T] // its places in the others
}

// Selector returns what e was last added to a [Posted] with.
func (e *Entry[T]) Selector() Selector { return e.key }

// A list holds a queue's entries in order of arrival.
type list[T any] struct {
	head, tail *Entry[T]
	len        int
	seq        uint64 // of the entry added last

	// steps counts the entries and indexes visited outside the window. It is the
	// measure by which tests hold the cost flat without a clock.
	steps uint64
}

func (l *list[T]) push(e *Entry[T], key Selector) {
	l.seq++
	l.len++
	e.seq, e.key = l.seq, key
	if l.tail != nil {
		e.prev, l.tail.next = l.tail, e
	} else {
		l.head = e
	}
	l.tail = e
}

// remove takes out an entry that is in no index, and returns its value.
func (l *list[T]) remove(e *Entry[T]) T {
	prev, next := e.prev, e.next
	if prev != nil {
		prev.next = next
	} else {
		l.head = next
	}
	if next != nil {
		next.prev = prev
	} else {
		l.tail = prev
	}
	l.len--
	e.seq, e.prev, e.next = 0, nil, nil
	return e.Value
}

// after returns the oldest entry that is newer than seq, or nil. It takes time in
// proportion to the number of newer ones.
func (l *list[T]) after(seq uint64) *Entry[T] {
	if l.head != nil && l.head.seq > seq {
		return l.head
	}
	var oldest *Entry[T]
	for e := l.tail; e != nil && e.seq > seq; e = e.prev {
		oldest = e
		l.steps++
	}
	return oldest
}
