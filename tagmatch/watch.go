package tagmatch

import "slices"

// Watch queues e, which is in no queue, as a watcher: one that waits to hear of a message, and
// does not take it. Match and Has pass over watchers. Len counts them, and the other methods
// remove them as they do receives. Watchers are meant to be few, and have no index.
func (q *Posted[T]) Watch(e *Entry[T], sel Selector) {
	e.key = sel
	q.watchers = append(q.watchers, e)
}

// MatchWatchers removes all the watchers that select a message with this source and tag, and
// returns their values.
func (q *Posted[T]) MatchWatchers(source PeerID, tag uint64) []T {
	return q.removeWatchers(nil, func(e *Entry[T]) bool { return e.key.Matches(source, tag) })
}

// removeWatchers removes the watchers for which drop returns true, and appends their values to removed.
func (q *Posted[T]) removeWatchers(removed []T, drop func(*Entry[T]) bool) []T {
	q.watchers = slices.DeleteFunc(q.watchers, func(e *Entry[T]) bool {
		dropped := drop(e)
		if dropped {
			removed = append(removed, e.Value)
		}
		return dropped
	})
	return removed
}
