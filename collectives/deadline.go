package collectives

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tagwire/tagwire/collectives/internal/membership"
)

// A collective whose deadline has passed first asks which ranks have not begun it, so that its
// error can name them. It waits queryLimit for an answer, and then queryTail for more answers.
const (
	queryLimit = 300 * time.Millisecond
	queryTail  = 50 * time.Millisecond
)

// query asks which ranks have not begun the call, and fails it once they have had time to answer.
func (k *call) query() {
	c, operation := k.comm, k.operation
	c.group.Query(k.number)
	c.job.applyOutputs()
	wait := queryLimit
	if len(c.group.Answers(k.number)) > 0 {
		wait = queryTail
	}
	k.queryTimer = time.AfterFunc(wait, c.job.locked(func() {
		if k.operation == operation {
			c.giveUp(k.cancellation())
		}
	}))
}

// shortenQueries cuts the wait to queryTail, once the first answer has come.
func (e *executor) shortenQueries() {
	for _, k := range e.active {
		if k.queryTimer != nil {
			k.queryTimer.Reset(queryTail)
		}
	}
}

func (c *Comm) onQueried(call uint64) {
	begun := c.executor.begun >= call
	if call >= membership.ShrinkCall {
		begun = c.shrinking != nil
	}
	if !begun {
		c.group.NotBegun(call, c.executor.describeLast())
	}
}

func (k *call) cancellation() error {
	return cancellation(k.comm.group, k.String()+k.comm.gpus.heldBack(k), k.number, k.awaited(), k.cancelled)
}

// cancellation returns the error of a cancelled call, which names the ranks that it was waiting for.
func cancellation(g *membership.Group, call string, number uint64, awaited []int, cause error) error {
	var b strings.Builder
	b.WriteString(call)
	if len(awaited) > 0 {
		fmt.Fprintf(&b, " was waiting for %s", rankList(awaited))
	}
	for _, answer := range g.Answers(number) {
		fmt.Fprintf(&b, "; rank %d has not begun it, and %s", slices.Index(g.Members, answer.Member), answer.LastCall)
	}
	return fmt.Errorf("%s: %w", b.String(), cause)
}
