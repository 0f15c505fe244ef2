package staging

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/progress"
	"github.com/tagwire/tagwire/tl"
)

const (
	// slabSize holds any eager message, and is long enough to keep a bus busy.
	slabSize = 2 * tl.MaxCopy
	// maxSlabs bounds the slabs in use in each direction. A download that has none
	// gets one all the same, so that peers which take nothing in hold up no other.
	maxSlabs = 16

	freeTimeout = time.Second
)

// A Stager owns a worker's slabs and device queues. It is a source of the engine, so a
// worker that uses no device never polls one.
type Stager struct {
	engine     *progress.Engine
	entry      progress.Entry
	background func(slow, then func())
	watcher    *device.Watcher
	queues     map[queueKey]device.Queue

	// Slabs are freed only at the end, since a driver waits for every stream to free one.
	spare      []*slab
	allocating int     // slabs
	downloads  int     // slabs in use
	uploads    []*slab // in use, oldest first

	backlogged []*Target // that wait for a slab, oldest first
	retry      bool      // one of those may now get it
	idle       chan struct{}
}

// A queueKey gives each direction its own queue, so that they overlap.
type queueKey struct {
	device device.Device
	upload bool
}

// A slab is pinned host memory. While in use it stands for len(bytes) of a message.
type slab struct {
	from    device.Device // that allocated it
	bytes   []byte
	offset  int
	copying bool
	err     error   // of its download
	dropped bool    // nobody wants its download any more
	into    *Target // that it is to be uploaded to
}

func (s *slab) end() int { return s.offset + len(s.bytes) }

// New adds a stager to an engine, whose lock is held. The function background calls slow
// without that lock, and after that then, unless it is nil, with the lock.
func New(engine *progress.Engine, background func(slow, then func())) *Stager {
	st := &Stager{engine: engine, background: background, queues: map[queueKey]device.Queue{}}
	st.watcher = device.NewWatcher(func() { engine.Wake(&st.entry) })
	st.entry.Source = st
	engine.Add(&st.entry)
	return st
}

// Poll implements [progress.Source].
func (st *Stager) Poll() bool {
	progressed := st.watcher.Poll()
	if st.retry {
		st.serveBacklogged()
		progressed = true
	}
	if st.idle != nil && st.downloads+st.allocating+len(st.uploads)+len(st.backlogged) == 0 {
		close(st.idle)
		st.idle = nil
	}
	return progressed
}

// Arm implements [progress.Source].
func (st *Stager) Arm() bool { return !st.retry && st.watcher.Arm() }

// Signalled implements [progress.Source].
func (*Stager) Signalled() {}

func (st *Stager) markHot() { st.engine.MarkHot(&st.entry) }

// scheduleRetry has the next Poll serve the targets that wait for a slab.
func (st *Stager) scheduleRetry() {
	st.retry = true
	st.markHot()
}

// An allocation is one caller's request for a slab, and for a queue if there is none yet.
type allocation struct {
	running bool
	err     error // of the last one, until take returns it
}

// take returns an empty slab for copies on a queue. If the slab or the queue has yet to be
// made, take starts that, returns nil, and calls wake when it is worth trying again.
func (st *Stager) take(key queueKey, offset int, a *allocation, wake func()) (*slab, error) {
	ready := func() bool { return len(st.spare) > 0 && st.queues[key] != nil }
	if !ready() && !a.running && a.err == nil {
		st.allocate(key, a, wake)
	}
	err := a.err
	a.err = nil
	if !ready() {
		return nil, err
	}
	s := st.spare[len(st.spare)-1]
	st.spare = st.spare[:len(st.spare)-1]
	*s = slab{from: s.from, bytes: s.bytes[:0], offset: offset}
	return s, nil
}

func (st *Stager) allocate(key queueKey, a *allocation, wake func()) {
	needsSlab, needsQueue := len(st.spare) == 0, st.queues[key] == nil
	var bytes []byte
	var queue device.Queue
	var slabErr, queueErr error
	a.running = true
	st.allocating++
	st.background(func() {
		if needsSlab {
			bytes, slabErr = key.device.AllocPinned(slabSize)
		}
		if needsQueue && slabErr == nil {
			queue, queueErr = key.device.NewQueue()
		}
	}, func() {
		a.running, a.err = false, queueErr
		st.allocating--
		switch {
		case slabErr != nil:
			a.err = fmt.Errorf("allocating pinned host memory: %w", slabErr)
		case needsSlab:
			st.spare = append(st.spare, &slab{from: key.device, bytes: bytes})
		}
		switch {
		case !needsQueue || a.err != nil:
		case st.queues[key] == nil:
			st.queues[key] = queue
		default: // another caller's came first
			st.background(func() { _ = queue.Close() }, nil) // it has had no work
		}
		st.scheduleRetry()
		wake()
		st.engine.HandOff()
	})
}

// recycle takes back a slab that no device is using.
func (st *Stager) recycle(s *slab) {
	st.spare = append(st.spare, s)
	st.scheduleRetry()
}

// startCopy starts to copy between a slab and its part of span, and has done called at the
// end. After an error the device is using neither, and done is not called.
func (st *Stager) startCopy(s *slab, span device.Span, upload bool, done func(err error)) error {
	key, part := queueKey{span.Device(), upload}, span.Part(s.offset, len(s.bytes))
	queue := st.queues[key]
	var err error
	switch {
	case queue == nil:
		err = errors.New("the device's queue has failed")
	case upload:
		err = queue.Upload(part, s.bytes)
	default:
		err = queue.Download(s.bytes, part)
	}
	if err != nil {
		return err
	}
	s.copying = true
	ended := func(err error) {
		s.copying = false
		done(err)
	}
	st.markHot()
	if _, err := st.watcher.WatchQueue(queue, ended); err != nil {
		// With no mark, only closing the queue shows when the copy has ended.
		delete(st.queues, key)
		st.background(func() { err = errors.Join(err, queue.Close()) }, func() {
			st.scheduleRetry()
			ended(err)
		})
	}
	return nil
}

// Idle returns a channel that is closed once no slab is in use. Every buffer has been
// released, flushed or abandoned.
func (st *Stager) Idle() <-chan struct{} {
	st.idle = make(chan struct{})
	st.scheduleRetry()
	st.engine.HandOff()
	return st.idle
}

// Stop takes an idle stager out of its engine.
func (st *Stager) Stop() { st.engine.Remove(&st.entry) }

// Free follows Stop, without the lock. A driver frees pinned memory only once every
// stream is idle, so after freeTimeout the rest is left to happen in the background.
func (st *Stager) Free(logger *slog.Logger) {
	freed := make(chan struct{})
	go func() {
		defer close(freed)
		var err error
		for _, q := range st.queues {
			err = errors.Join(err, q.Close())
		}
		for _, s := range st.spare {
			err = errors.Join(err, s.from.FreePinned(s.bytes[:slabSize]))
		}
		if err != nil {
			logger.Warn("staging memory not released", "error", err)
		}
	}()
	select {
	case <-freed:
	case <-time.After(freeTimeout):
		logger.Warn("staging memory will be released when the work on the device's streams has finished")
	}
}
