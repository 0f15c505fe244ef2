package handshake

import (
	"container/list"
	"context"
	"sync"
	"time"
)

// A pendingSet limits the number of connections that have not finished the handshake.
//
// If a full set refused new connections, silent ones could block the listener. If it evicted
// at once, a flood could push out real peers in mid-handshake. So it evicts the oldest
// connection, but only once that is minAge old. Until then new connections wait in the
// kernel's queue.
type pendingSet struct {
	capacity int
	minAge   time.Duration
	removed  chan struct{} // holds a token if a connection may have been removed

	mu    sync.Mutex
	conns list.List // of *pendingConn, oldest first
}

type pendingConn struct {
	arrived time.Time
	evict   func()
	element *list.Element
}

func newPendingSet(capacity int, minAge time.Duration) *pendingSet {
	return &pendingSet{capacity: capacity, minAge: minAge, removed: make(chan struct{}, 1)}
}

// add waits for room and adds a connection, or returns nil if ctx ends first. The set may call
// evict until the connection is removed. One goroutine at a time calls add.
func (l *pendingSet) add(ctx context.Context, evict func()) *pendingConn {
	for {
		g, wait := l.tryAdd(evict)
		if g != nil {
			return g
		}
		select {
		case <-l.removed:
		case <-time.After(wait):
		case <-ctx.Done():
			return nil
		}
	}
}

// tryAdd adds a connection, or returns how long it is until the oldest can be evicted.
func (l *pendingSet) tryAdd(evict func()) (*pendingConn, time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conns.Len() >= l.capacity {
		oldest := l.conns.Front().Value.(*pendingConn)
		if wait := l.minAge - time.Since(oldest.arrived); wait > 0 {
			return nil, wait
		}
		l.conns.Remove(oldest.element)
		oldest.evict()
	}
	g := &pendingConn{arrived: time.Now(), evict: evict}
	g.element = l.conns.PushBack(g)
	return g, 0
}

// remove removes g, unless it has been evicted or removed already.
func (l *pendingSet) remove(g *pendingConn) {
	l.mu.Lock()
	l.conns.Remove(g.element)
	l.mu.Unlock()
	select {
	case l.removed <- struct{}{}:
	default:
	}
}
