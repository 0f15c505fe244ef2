package core

// A node lets a T be in one list at a time without allocating.
type node[T any] struct {
	item       *T
	in         *list[T]
	prev, next *node[T]
}

// A list is a queue from which any item can leave.
type list[T any] struct{ head, tail *node[T] }

// first returns the oldest item, or nil.
func (l *list[T]) first() *T {
	if l.head == nil {
		return nil
	}
	return l.head.item
}

func (l *list[T]) empty() bool { return l.head == nil }

// appendTo appends the items, oldest first.
func (l *list[T]) appendTo(items []*T) []*T {
	for n := l.head; n != nil; n = n.next {
		items = append(items, n.item)
	}
	return items
}

// push moves n to the end of l.
func (l *list[T]) push(n *node[T]) {
	n.leave()
	n.in, n.prev = l, l.tail
	if l.tail != nil {
		l.tail.next = n
	} else {
		l.head = n
	}
	l.tail = n
}

// pushFront moves n to the start of l.
func (l *list[T]) pushFront(n *node[T]) {
	n.leave()
	n.in, n.next = l, l.head
	if l.head != nil {
		l.head.prev = n
	} else {
		l.tail = n
	}
	l.head = n
}

// leave takes n out of its list, if it is in one.
func (n *node[T]) leave() {
	l := n.in
	if l == nil {
		return
	}
	if n.prev != nil {
		n.prev.next = n.next
	} else {
		l.head = n.next
	}
	if n.next != nil {
		n.next.prev = n.prev
	} else {
		l.tail = n.prev
	}
	n.in, n.prev, n.next = nil, nil, nil
}

// spares is a stack of records to reuse.
type spares[T any] []*T

// get returns nil if there is none.
func (s *spares[T]) get() *T {
	last := len(*s) - 1
	if last < 0 {
		return nil
	}
	item := (*s)[last]
	(*s)[last] = nil
	*s = (*s)[:last]
	return item
}
