// Package progress decides who polls a worker's links, and when nobody does.
//
// An [Engine] has one lock, which guards all of a worker's state. It polls sources,
// such as links. A turn polls each hot source once, and then runs the queued [Task]s with
// the lock released. A source that has been idle for a tick turns cold: it is armed to
// signal, and no longer polled. So a turn costs the same with any number of idle links.
//
// Everybody takes turns in the same loop, Engine.spin:
//
//   - A goroutine that waits becomes the poller, so a message reaches it with no channel,
//     timer or goroutine switch. There is at most one poller. Other waiters park until it
//     completes their work or leaves. A [Group] also polls its other engines in each turn.
//   - A poller that has woken other goroutines parks, so that they run first. The last of
//     them to run polls next, or wakes a parked waiter to do so.
//   - A poller that finds nothing for a while parks too, and hands off to the
//     background goroutine.
//   - The background goroutine checks whether callers are polling: once a tick, and less
//     often while they always are. When they are not, it polls until nothing happens, arms
//     every source and sleeps with no timer until one of them signals or a task is posted.
//
// No wake-up is lost and no task is stranded, because of three invariants, which hold
// whenever the lock is free:
//
//  1. A cold source is armed, or its signal is on its way to the engine.
//  2. If the engine is asleep, every source is cold, no task is queued, every parked waiter
//     watches its context, and the next signal wakes the background goroutine.
//  3. If the engine is not asleep, the background goroutine is running or its
//     timer is set.
//
// The tests check them in every state of a model. Under the race detector, Unlock
// checks as much of them as the engine can see.
package progress
