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
)

// An inquest is the latest inquiry about a communicator.
type inquest struct {
	call     uint64
	laggards []notice
}

func (w *world) onInquiry(n notice) {
	old := w.news.inquiries[n.comm]
	if old != nil && old.call >= n.call || old == nil && len(w.news.inquiries) >= maxRemembered {
		return
	}
	w.news.inquiries[n.comm] = &inquest{call: n.call}
	w.spread(n)
	if c := w.comm(n.comm); c != nil && c.calls.begun < n.call {
		w.onLagging(notice{kind: lagging, comm: n.comm, rank: uint32(w.rank), call: n.call, text: c.calls.describeLast()})
	}
}

func (w *world) onLagging(n notice) {
	q := w.news.inquiries[n.comm]
	if q == nil || q.call != n.call || len(q.laggards) == maxLaggards ||
		slices.ContainsFunc(q.laggards, func(known notice) bool { return known.rank == n.rank }) {
		return
	}
	q.laggards = append(q.laggards, n)
	w.spread(n)
	if c := w.comm(n.comm); c != nil && len(q.laggards) == 1 {
		for _, call := range c.calls.active {
			if call.inquiry != nil {
				call.inquiry.Reset(inquiryTail)
			}
		}
	}
}

// inquire puts off the failure of a call whose deadline has passed.
func (k *call) inquire() {
	c, handle := k.comm, k.Handle()
	c.world.onInquiry(notice{kind: inquiry, comm: c.context(), call: k.number})
	wait := inquiryLimit
	if len(k.laggards()) > 0 {
		wait = inquiryTail
	}
	k.inquiry = time.AfterFunc(wait, func() {
		c.hub.Lock()
		defer c.hub.Unlock()
		if handle.Pending() {
			c.giveUp(k.cancellation())
		}
	})
}

func (k *call) laggards() []notice {
	if q := k.comm.world.news.inquiries[k.comm.context()]; q != nil && q.call >= k.number {
		return q.laggards
	}
	return nil
}

// cancellation is the error of a cancelled call: it says whom it was waiting for.
func (k *call) cancellation() error {
	var b strings.Builder
	fmt.Fprint(&b, k)
	if peers := k.awaited(); len(peers) > 0 {
		fmt.Fprintf(&b, " was waiting for %s", rankList(peers))
	}
	for _, n := range k.laggards() {
		fmt.Fprintf(&b, "; rank %d has not begun it, and %s", slices.Index(k.comm.members, int(n.rank)), n.text)
	}
	return fmt.Errorf("%s: %w", b.String(), k.cancelled)
}
