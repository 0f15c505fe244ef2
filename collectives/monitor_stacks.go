package collectives

import (
	"reflect"
	"slices"

	"github.com/tagwire/tagwire/internal/job/stacks"
	"github.com/tagwire/tagwire/internal/job/stuck"
	"github.com/tagwire/tagwire/worker"
)

// goroutines are the program's, at the time of an answer to the launcher. They tell where it
// waits, and whether it is at work meanwhile. A nil value tells nothing.
type goroutines []stacks.Goroutine

// in returns where the program has called a function, which is named as for [stacks.Goroutine.In].
func (all goroutines) in(function string) string {
	return stacks.Locate(all, func(g stacks.Goroutine) bool { return g.In(function) })
}

// collective returns where the program waits for one of c's collectives. located has the
// operations of the worker, whose goroutines wait for no collective.
func (all goroutines) collective(c *Comm, k activeCollective, located []worker.PendingOperation) string {
	switch {
	case !k.Awaited:
		return ""
	case k.Number == 0:
		return all.in("collectives.(*Comm).Shrink")
	case k.blockingCall:
		return stacks.Locate(all, func(g stacks.Goroutine) bool {
			return g.Receiver("collectives.(*Comm).do") == reflect.ValueOf(c).Pointer()
		})
	}
	return stacks.Locate(all, func(g stacks.Goroutine) bool {
		if k.needed && g.In("collectives.Request.Wait") {
			return !slices.ContainsFunc(located, func(op worker.PendingOperation) bool { return op.Location == g.Location })
		}
		return g.WaitsForList(k.needed)
	})
}

// work returns the best evidence that the program is at work, or nil if it has none.
func (all goroutines) work() (best *stuck.Work) {
	for _, g := range all {
		switch {
		case g.Activity == stacks.Computing:
			return &stuck.Work{Location: g.Location, Computing: true, Main: g.Main}
		case g.Activity == stacks.Paused && (best == nil || g.Main):
			best = &stuck.Work{Location: g.Location, Main: g.Main}
		}
	}
	return best
}
