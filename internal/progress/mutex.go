package progress

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tagwire/tagwire/internal/sys/release"
)

// A mutex is a lock that costs one locked instruction when nobody else wants it,
// where sync.Mutex costs two. Those are a tenth of a short message's time.
//
// Goroutines that find it taken line up on a sync.Mutex, which keeps them fair, and
// only the first in line watches the lock. The zero mutex is unlocked.
type mutex struct {
	// The fields are used only atomically. With sync/atomic's types Lock would not be inlined.
	held uint32
	// contenders counts the goroutines in line. While there are any, Lock joins the line, and the
	// poller releases the lock between turns.
	contenders int32
	sleeping   atomic.Bool // the first in line waits for wake

	line     sync.Mutex
	wake     chan struct{}
	backstop *time.Timer
}

const (
	// contendSpins is a few microseconds' worth.
	contendSpins = 4096
	// unlock has no memory fence, so it may miss a goroutine that sets sleeping at the same
	// moment. That goroutine spins once more before it sleeps, for far longer than a store takes
	// to become visible on any known processor. Since no manual promises that, it also wakes every
	// lockBackstop.
	lockBackstop = 10 * time.Millisecond
)

// Lock takes the lock.
func (m *mutex) Lock() {
	if atomic.LoadInt32(&m.contenders) != 0 || !atomic.CompareAndSwapUint32(&m.held, 0, 1) {
		m.contend()
	}
}

// locked reports whether the lock is taken at this moment.
func (m *mutex) locked() bool { return atomic.LoadUint32(&m.held) != 0 }

// wanted reports whether any goroutine is blocked in Lock.
func (m *mutex) wanted() bool { return atomic.LoadInt32(&m.contenders) != 0 }

func (m *mutex) contend() {
	atomic.AddInt32(&m.contenders, 1)
	m.line.Lock()
	if !m.spin() {
		m.sleep()
	}
	m.line.Unlock()
	atomic.AddInt32(&m.contenders, -1)
}

func (m *mutex) spin() (locked bool) {
	for range contendSpins {
		if atomic.LoadUint32(&m.held) == 0 && atomic.CompareAndSwapUint32(&m.held, 0, 1) {
			return true
		}
	}
	return false
}

// sleep returns with the lock.
func (m *mutex) sleep() {
	if m.wake == nil {
		m.wake, m.backstop = make(chan struct{}, 1), time.NewTimer(lockBackstop)
	}
	m.sleeping.Store(true)
	for !m.spin() {
		m.backstop.Reset(lockBackstop)
		select {
		case <-m.wake:
		case <-m.backstop.C:
		}
	}
	m.sleeping.Store(false)
	m.backstop.Stop()
}

func (m *mutex) unlock() {
	release.Zero(&m.held)
	if m.sleeping.Load() {
		m.wakeSleeper()
	}
}

//go:noinline
func (m *mutex) wakeSleeper() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}
