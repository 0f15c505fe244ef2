package rma

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/tagwire/tagwire/internal/sys/release"
)

// users counts the calls that are using a mapping, so that it is not unmapped under them. The
// first takes a flag, which it can give up with a plain store. Those that come meanwhile are counted.
type users struct {
	first  uint32       // used only atomically
	others atomic.Int32 // negative after close
}

// enter reports false after close. Otherwise leave must follow, with the first result.
func (u *users) enter() (first, ok bool) {
	if atomic.CompareAndSwapUint32(&u.first, 0, 1) {
		return true, true
	}
	if u.others.Add(1) < 0 {
		u.others.Add(-1)
		return false, false
	}
	return false, true
}

func (u *users) leave(first bool) {
	if first {
		release.Zero(&u.first)
	} else {
		u.others.Add(-1)
	}
}

// close refuses further calls, and waits for those under way. It is called once.
func (u *users) close() {
	const closed, interval = math.MinInt32, 50 * time.Microsecond
	u.others.Add(closed)
	for !atomic.CompareAndSwapUint32(&u.first, 0, 1) {
		time.Sleep(interval)
	}
	for u.others.Load() != closed {
		time.Sleep(interval)
	}
}
