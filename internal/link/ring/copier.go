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
// now and then the copier times one body each way.
type copier struct {
	bypass bool // stores go to memory
	votes  int  // trials in a row that have favoured the other way

	calm      int     // the next gap between trials is minGap<<calm
	countdown int     // bodies until the next trial
	usual     float64 // the time a byte of the trial's first half; zero between trials

	timed atomic.Uint32 // counts trial copies, atomically so as to wait for their stores
}

const (
	// minBypassed is the shortest body that may bypass the cache outside a stream.
	minBypassed = 8 << 10
	// The gap between trials, in bodies, doubles while they confirm the choice.
	minGap, maxCalm = 2, 8
	// To bypass also slows the consumer, which the producer cannot see. So it must win by this much.
	bypassMargin = 1.5
	// Any one copy may be interrupted, so a change takes this many trials.
	votesToChange = 3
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
	c.judge(c.usual, took)
	c.usual = 0
}

// judge ends a trial, given the times of the way in use and of the other.
func (c *copier) judge(usual, other float64) {
	better := other*bypassMargin < usual
	if c.bypass {
		better = other < usual*bypassMargin
	}
	if !better {
		c.votes, c.calm = 0, min(c.calm+1, maxCalm)
		c.countdown = minGap << c.calm
	} else if c.votes++; c.votes == votesToChange {
		c.bypass, c.votes, c.calm = !c.bypass, 0, 0
	}
}

func copyBy(bypass bool, dst, src []byte) {
	if bypass {
		memcopy.ToMemory(dst, src)
	} else {
		memcopy.Fetch(dst, src)
	}
}
