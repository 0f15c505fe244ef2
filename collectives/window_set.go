package collectives

import (
	"context"
	"slices"
)

// An anyWindow is a window of any type, as its communicator sees it.
type anyWindow interface {
	refuse(err error)
	disconnect(ctx context.Context, flush bool)
}

// A windowSet is a communicator's record of its windows.
//
// When the communicator ends, it disconnects them but does not free their memory, because the
// program may still hold what Local returned.
type windowSet struct {
	// The job's lock guards these two.
	open []anyWindow
	last uint32 // the number of the newest

	// These two never change. signallers ends once waits for signals must fail: see [Window.WaitSignal].
	signallers    context.Context
	endSignallers context.CancelCauseFunc
}

func newWindowSet() (all windowSet) {
	all.signallers, all.endSignallers = context.WithCancelCause(context.Background())
	return all
}

// refuse fails the waits for signals, and all later operations. The caller holds the job's lock.
func (all *windowSet) refuse(err error) {
	for _, w := range all.open {
		w.refuse(err)
	}
	all.endSignallers(err)
}

// addWindow returns the window's number. It takes the lock itself.
func (c *Comm) addWindow(w anyWindow) (number uint32, err error) {
	c.job.lock()
	defer c.job.unlock()
	if c.refusal != nil {
		return 0, c.refusal
	}
	c.windows.open = append(c.windows.open, w)
	c.windows.last++
	return c.windows.last, nil
}

// removeWindow reports whether the communicator is still open. It takes the lock itself.
func (c *Comm) removeWindow(w anyWindow) (open bool) {
	c.job.lock()
	defer c.job.unlock()
	c.windows.open = slices.DeleteFunc(c.windows.open, func(other anyWindow) bool { return other == w })
	return !c.closed
}

// disconnectWindows is for a communicator that has been marked as closed. Unless that is broken,
// it waits for this rank's puts. It takes the lock itself.
func (c *Comm) disconnectWindows(ctx context.Context) {
	c.job.lock()
	open, flush := c.windows.open, c.broken == nil
	c.windows.open = nil
	c.job.unlock()
	for _, w := range open {
		w.disconnect(ctx, flush)
	}
}
