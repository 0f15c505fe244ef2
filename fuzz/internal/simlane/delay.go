package simlane

import (
	"slices"
	"time"
)

// longestDelay ends a delay if nobody steps the network, as when a test waits for a worker to close.
const longestDelay = 10 * time.Millisecond

// delay waits for a step, if the network has [Config.Delays].
func (n *Network) delay() {
	if !n.config.Delays {
		return
	}
	over := make(chan struct{})
	n.mu.Lock()
	n.delayed = append(n.delayed, over)
	n.unlock()
	select {
	case <-over:
	case <-time.After(longestDelay):
	}
}

// delayEvents returns the end of each delay.
func (n *Network) delayEvents() (events []func()) {
	for i, over := range n.delayed {
		events = append(events, func() {
			n.delayed = slices.Delete(n.delayed, i, i+1)
			close(over)
		})
	}
	return events
}
