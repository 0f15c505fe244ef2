// Package progress decides who polls a worker's links, and when nobody does.
//
// An [Engine] has one lock, which guards all of a worker's state. Work is done
// by whoever holds it:
//
//   - A goroutine that waits becomes the poller and polls in a loop, so the
//     fast path has no channel, timer or goroutine switch. There is at most one
//     poller; other waiters park until it completes their work or leaves.
//   - A poller that finds nothing for a while parks too, and hands off to the
//     background goroutine.
//   - The background goroutine looks in once a tick while callers are active.
//     When they are not, it polls until nothing happens, arms every source and
//     sleeps with no timer until one of them signals.
//
// Whoever polls also runs the [Task] queue, with the lock released.
//
// Only hot sources are polled. A source turns cold when it has been idle for a
// tick, so a turn costs the same with any number of idle connections.
//
// No wake-up is lost because of three invariants, which hold whenever the lock
// is free:
//
//  1. A cold source is armed, or its signal is on its way to the engine.
//  2. If the engine is asleep, every source is cold, no task is queued, and the next signal wakes
//     the background goroutine.
//  3. If the engine is not asleep, the background goroutine is running or its
//     timer is set.
//
// The tests check them in every state of a model. Under the race detector, Unlock
// checks as much of them as the engine can see.
package progress
