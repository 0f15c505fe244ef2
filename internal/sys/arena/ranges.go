package arena

import "math/rand/v2"

// A rangeTree is a set of ranges that do not overlap, each with a value. Nil is the empty set.
//
// It is a treap: a search tree by start and a heap by a random priority, so every operation takes
// logarithmic time. A change copies the nodes on its path and returns a new tree, so a tree can
// be read without a lock.
type rangeTree[V any] struct {
	start, length uint64
	left, right   *rangeTree[V]
	longest       uint64 // the greatest length in this subtree
	priority      uint64
	value         V
}

// floor returns the last range that starts at or before position, or nil.
func (t *rangeTree[V]) floor(position uint64) (found *rangeTree[V]) {
	for t != nil {
		if t.start <= position {
			found, t = t, t.right
		} else {
			t = t.left
		}
	}
	return found
}

// firstFit returns the first range that has at least the given length, or nil.
func (t *rangeTree[V]) firstFit(length uint64) *rangeTree[V] {
	for t != nil {
		switch {
		case t.left != nil && t.left.longest >= length:
			t = t.left
		case t.length >= length:
			return t
		default:
			t = t.right
		}
	}
	return nil
}

func (t *rangeTree[V]) insert(start, length uint64, value V) *rangeTree[V] {
	before, after := t.split(start)
	added := &rangeTree[V]{start: start, length: length, longest: length, priority: rand.Uint64(), value: value}
	return before.join(added).join(after)
}

// remove returns t without the range that begins at start, which must be in t.
func (t *rangeTree[V]) remove(start uint64) *rangeTree[V] {
	switch {
	case start < t.start:
		return t.withChildren(t.left.remove(start), t.right)
	case start > t.start:
		return t.withChildren(t.left, t.right.remove(start))
	}
	return t.left.join(t.right)
}

// split returns the ranges that start before position, and the rest.
func (t *rangeTree[V]) split(position uint64) (before, rest *rangeTree[V]) {
	switch {
	case t == nil:
		return nil, nil
	case t.start < position:
		before, rest = t.right.split(position)
		return t.withChildren(t.left, before), rest
	}
	before, rest = t.left.split(position)
	return before, t.withChildren(rest, t.right)
}

// join returns the ranges of both trees. All of t's must come before all of after's.
func (t *rangeTree[V]) join(after *rangeTree[V]) *rangeTree[V] {
	switch {
	case t == nil:
		return after
	case after == nil:
		return t
	case t.priority > after.priority:
		return t.withChildren(t.left, t.right.join(after))
	}
	return after.withChildren(t.join(after.left), after.right)
}

// withChildren returns a copy of the node t that has the given children.
func (t *rangeTree[V]) withChildren(left, right *rangeTree[V]) *rangeTree[V] {
	node := *t
	node.left, node.right, node.longest = left, right, t.length
	if left != nil {
		node.longest = max(node.longest, left.longest)
	}
	if right != nil {
		node.longest = max(node.longest, right.longest)
	}
	return &node
}
