package ring

import (
	"sync/atomic"
	"time"

	"github.com/tagwire/tagwire/internal/sys/memcopy"
)

// A copier copies long bodies into the bulk area, in the quicker of two ways.
//
// Ordinary stores are best when the two sides share a cache. When they do not, each line
// must be fetched from the consumer and then by it, and stores that go straight to memory
// are twice as quick. The scheduler or a hypervisor may move either side at any time, so
// now and then the copier runs a trial: it times one body each way.
type copier struct {
	bypass bool // stores go to memory
	wins   int  // trials in a row that have favoured the other way

	backoff   int     // the next gap between trials is minGap<<backoff
	countdown int     // bodies until the next trial
	usual     float64 // the time per byte of the trial's first copy; zero between trials

	timed atomic.Uint32 // counts trial copies, atomically, which waits for their stores to finish
}

const (
	// minBypassed is the shortest body that may bypass the cache outside a stream.
	minBypassed = 8 << 10
	// The gap between trials, in bodies, doubles while they confirm the choice.
	minGap, maxBackoff = 2, 8
	// Bypassing the cache also slows the consumer, which the producer cannot measure. So it must
	// be quicker by this factor.
	bypassMargin = 1.5
	// Any one copy may be interrupted, so a change takes this many trials.
	winsToChange = 3
)

var epoch = time.Now()

func (c *copier) copy(dst, src []byte) {
	if c.countdown > 0 {
		c.countdown--
		copyBy(c.bypass, dst, src)
		return
	}
	began := time.Since(epoch)
	copyBy(c.bypass != (c.usual > 0), dst, src)
	c.timed.Add(1)
	took := float64(time.Since(epoch)-began+1) / float64(len(src))
	if c.usual == 0 {
		c.usual = took
		return
	}
	c.endTrial(c.usual, took)
	c.usual = 0
}

// endTrial ends a trial, given the times of the way in use and of the other.
func (c *copier) endTrial(usual, other float64) {
	better := other*bypassMargin < usual
	if c.bypass {
		better = other < usual*bypassMargin
	}
	if !better {
		c.wins, c.backoff = 0, min(c.backoff+1, maxBackoff)
		c.countdown = minGap << c.backoff
		return
	}
	c.wins++
	if c.wins == winsToChange {
		c.bypass, c.wins, c.backoff = !c.bypass, 0, 0
	}
}

func copyBy(bypass bool, dst, src []byte) {
	if bypass {
		memcopy.ToMemory(dst, src)
	} else {
		memcopy.Fetch(dst, src)
	}
}
