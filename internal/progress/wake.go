package progress

import (
	"time"
)

// This file wakes parked goroutines, one after another.
//
// If a poller made many goroutines runnable at once, Go would spread them over its threads. They
// would then spend their time contending for the engine's lock, and for cores with the peer. So
// each goroutine wakes the next as it resumes, and Go runs them in turn on one thread. That suits
// only goroutines that soon wait again, so all are woken at once when the queue moves slowly.

// The queue moves slowly if its goroutines resume more than slowResume apart.
const slowResume = 2 * time.Microsecond

// A wakeQueue holds the waiters whose park is over, and whose goroutines have yet to take the lock.
// While there are any, nobody begins to poll, and the last of them hands the polling over.
type wakeQueue struct {
	waking      int        // how many there are
	unsignalled waiterList // those that have not been made runnable yet

	count    int           // how many have resumed since the queue was last empty
	lastRead time.Duration // when the clock was last read, at a count that is a power of two
	wasSlow  bool          // as of then
}

// OthersRunFirst reports whether a wait would park at once, to let other goroutines run before the next turn.
func (e *Engine) OthersRunFirst() bool { return e.waking > 0 || e.awaySince != 0 }

// unpark ends the park of w.
func (q *waiters) unpark(w *Waiter) {
	w.unlist()
	if w.brief {
		q.briefParks--
	}
	q.waking++
	if q.waking > 1 {
		q.unsignalled.add(w)
		return
	}
	q.count = 0
	w.signal()
}

// resumed notes that a goroutine that was made runnable has taken the lock, and wakes the next.
func (q *wakeQueue) resumed() {
	q.waking--
	if q.unsignalled.oldest == nil {
		return
	}
	all := q.slow()
	for more := true; more; more = all && q.unsignalled.oldest != nil {
		w := q.unsignalled.oldest
		w.unlist()
		w.signal()
	}
}

// slow counts a goroutine that has resumed, and reports whether the queue moves slowly. It reads
// the clock only when the count reaches a power of two. One slow stretch may be the kernel's doing,
// so it takes two in a row.
func (q *wakeQueue) slow() bool {
	q.count++
	if q.count&(q.count-1) != 0 {
		return false
	}
	t, before := now(), q.wasSlow
	q.wasSlow = q.count > 1 && t-q.lastRead > time.Duration(q.count/2)*slowResume
	q.lastRead = t
	return before && q.wasSlow
}

func (w *Waiter) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}
