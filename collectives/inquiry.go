package collectives

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A collective that runs out of time may be waiting for a rank that is itself
// only waiting. So before it fails it asks all ranks which of them have not
// begun it, and names those.
const (
	// inquiryLimit is how long it waits for an answer, and inquiryTail how long
	// after one for more.
	inquiryLimit = 300 * time.Millisecond
	inquiryTail  = 50 * time.Millisecond
	// maxLaggards bounds the answers that each rank passes on.
	maxLaggards = 8
	// shrinkNumber, and every number above it, stands for Shrink in an inquiry.
	shrinkNumber = 1 << 63
)

// A topic is a communicator's collectives, or its Shrink.
type topic struct {
	comm   uint64
	shrink bool
}

func topicOf(comm, call uint64) topic { return topic{comm, call >= shrinkNumber} }

// An inquest is the latest inquiry on a topic.
type inquest struct {
	call     uint64
	laggards []notice
}

func (j *job) onInquiry(n notice) {
	about := topicOf(n.comm, n.call)
	old := j.news.inquiries[about]
	if old != nil && old.call >= n.call || old == nil && len(j.news.inquiries) >= maxRemembered {
		return
	}
	j.news.inquiries[about] = &inquest{call: n.call}
	j.spread(n)
	if c := j.comm(n.comm); c != nil && !c.hasBegun(n.call) {
		j.onLagging(notice{kind: lagging, comm: n.comm, rank: uint32(j.rank), call: n.call, text: c.executor.describeLast()})
	}
}

// renewShrinkInquiry follows this rank's call of Shrink. That goes on after another
// rank has run out of time, so the answers that rank had would be out of date.
func (c *Comm) renewShrinkInquiry() {
	if q := c.job.news.inquiries[topicOf(c.context, shrinkNumber)]; q != nil {
		c.job.onInquiry(notice{kind: inquiry, comm: c.context, call: q.call + 1})
	}
}

func (c *Comm) hasBegun(number uint64) bool {
	if number >= shrinkNumber {
		return c.agreement != nil && c.agreement.joined
	}
	return c.executor.begun >= number
}

func (j *job) onLagging(n notice) {
	q := j.news.inquiries[topicOf(n.comm, n.call)]
	if q == nil || q.call != n.call || len(q.laggards) == maxLaggards ||
		slices.ContainsFunc(q.laggards, func(known notice) bool { return known.rank == n.rank }) {
		return
	}
	q.laggards = append(q.laggards, n)
	j.spread(n)
	if c := j.comm(n.comm); c != nil && len(q.laggards) == 1 && n.call < shrinkNumber {
		for _, call := range c.executor.active {
			if call.queryTimer != nil {
				call.queryTimer.Reset(inquiryTail)
			}
		}
	}
}

// query puts off the failure of a call whose deadline has passed.
func (k *call) query() {
	c, operation := k.comm, k.operation
	c.job.onInquiry(notice{kind: inquiry, comm: c.context, call: k.number})
	wait := inquiryLimit
	if len(c.laggards(k.number)) > 0 {
		wait = inquiryTail
	}
	k.queryTimer = time.AfterFunc(wait, func() {
		c.job.lock()
		defer c.job.unlock()
		if k.operation == operation {
			c.giveUp(k.cancellation())
		}
	})
}

func (c *Comm) laggards(number uint64) []notice {
	if q := c.job.news.inquiries[topicOf(c.context, number)]; q != nil && q.call >= number {
		return q.laggards
	}
	return nil
}

func (k *call) cancellation() error {
	call := k.String() + k.comm.gpus.heldBack(k)
	return k.comm.cancellation(call, k.number, k.awaited(), k.cancelled)
}

// cancellation is the error of a cancelled call: it says whom it was waiting for.
func (c *Comm) cancellation(call string, number uint64, awaited []int, cause error) error {
	var b strings.Builder
	b.WriteString(call)
	if len(awaited) > 0 {
		fmt.Fprintf(&b, " was waiting for %s", rankList(awaited))
	}
	for _, n := range c.laggards(number) {
		fmt.Fprintf(&b, "; rank %d has not begun it, and %s", slices.Index(c.members, int(n.rank)), n.text)
	}
	return fmt.Errorf("%s: %w", b.String(), cause)
}
