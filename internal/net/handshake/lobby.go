package handshake

import (
	"container/list"
	"context"
	"sync"
	"time"
)

// A lobby bounds the connections that have not yet proved themselves.
//
// Refusing newcomers when it is full would let silent strangers lock it, and
// evicting at once would let a flood push out real peers in mid-handshake. So
// the oldest guest goes, but only after a fair chance; until then newcomers
// wait in the kernel's queue.
type lobby struct {
	capacity int
	chance   time.Duration
	vacancy  chan struct{} // holds a token if a guest may have left

	mu     sync.Mutex
	guests list.List // of *guest, oldest first
}

type guest struct {
	arrived time.Time
	evict   func()
	seat    *list.Element
}

func newLobby(capacity int, chance time.Duration) *lobby {
	return &lobby{capacity: capacity, chance: chance, vacancy: make(chan struct{}, 1)}
}

// enter waits for a seat, or returns nil if ctx ends first. The lobby may call
// evict until the guest has left. One goroutine at a time calls enter.
func (l *lobby) enter(ctx context.Context, evict func()) *guest {
	for {
		g, wait := l.tryEnter(evict)
		if g != nil {
			return g
		}
		select {
		case <-l.vacancy:
		case <-time.After(wait):
		case <-ctx.Done():
			return nil
		}
	}
}

// tryEnter seats a guest, or says how long it is until the oldest can be evicted.
func (l *lobby) tryEnter(evict func()) (*guest, time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.guests.Len() >= l.capacity {
		oldest := l.guests.Front().Value.(*guest)
		if wait := l.chance - time.Since(oldest.arrived); wait > 0 {
			return nil, wait
		}
		l.guests.Remove(oldest.seat)
		oldest.evict()
	}
	g := &guest{arrived: time.Now(), evict: evict}
	g.seat = l.guests.PushBack(g)
	return g, 0
}

// leave frees g's seat, if it still has one.
func (l *lobby) leave(g *guest) {
	l.mu.Lock()
	l.guests.Remove(g.seat)
	l.mu.Unlock()
	select {
	case l.vacancy <- struct{}{}:
	default:
	}
}
