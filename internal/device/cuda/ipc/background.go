package ipc

import "sync"

// background makes a link's driver calls that can wait, so that the worker's lock is not held
// over them. Each has a goroutine of its own.
type background struct {
	wake    func()
	running sync.WaitGroup

	mu       sync.Mutex
	finished []func() // the then of each call whose slow has returned
}

// run calls slow on another goroutine, and has a later poll call then.
func (b *background) run(slow, then func()) {
	b.running.Go(func() {
		slow()
		b.mu.Lock()
		b.finished = append(b.finished, then)
		b.mu.Unlock()
		b.wake()
	})
}

// poll ends the calls that have finished, and reports whether there were any.
func (b *background) poll() bool {
	b.mu.Lock()
	finished := b.finished
	b.finished = nil
	b.mu.Unlock()
	for _, then := range finished {
		then()
	}
	return finished != nil
}

// due reports whether poll has something to do.
func (b *background) due() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.finished != nil
}

// finish waits for every call, and ends it.
func (b *background) finish() {
	b.running.Wait()
	b.poll()
}
