package core

import (
	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/progress"
)

// marks is a device watcher as a source of the engine, so a worker that uses no device
// never polls it.
type marks struct {
	*device.Watcher
	engine *progress.Engine
	entry  progress.Entry
}

func (m *marks) start(e *progress.Engine) {
	m.Watcher = device.NewWatcher(func() { e.Wake(&m.entry) })
	m.engine, m.entry.Source = e, m
	e.Add(&m.entry)
}

// watcher returns the watcher for a call that may give it something to poll.
func (m *marks) watcher() *device.Watcher {
	m.engine.Heat(&m.entry)
	return m.Watcher
}

// drop ends a watch without calling its function.
func (m *marks) drop(w *device.Watch) {
	m.engine.Heat(&m.entry)
	w.Drop()
}

// wait blocks until the work has finished, and drops the watch. It is only for the
// worker's own queues, which hold a few slabs' worth of copies and wait for nobody.
func (m *marks) wait(w *device.Watch) error {
	m.engine.Heat(&m.entry)
	return w.Wait()
}

func (*marks) Signalled() {}
