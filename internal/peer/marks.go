package peer

import (
	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/progress"
)

// marks tells operations when work on a device has finished. It is a source of its
// own, so a worker that uses no device never polls it.
type marks struct {
	engine *progress.Engine
	entry  progress.Entry
	// The marks of a line are reached in order, so only its first is looked at.
	lines map[line]*list[watch]
}

// A line is a user's stream on a device, or one of the hub's queues.
type line struct {
	device device.Device
	stream device.Stream
	queue  device.Queue
}

// A watch is a mark that has not been seen to be reached.
type watch struct {
	node    node[watch]
	mark    device.Mark
	armed   bool
	reached func(err error)
}

func (m *marks) start(e *progress.Engine) {
	m.engine, m.lines, m.entry.Source = e, map[line]*list[watch]{}, m
	e.Add(&m.entry)
}

// watch takes over the newest mark of a line, and has Poll call reached.
func (m *marks) watch(l line, mark device.Mark, reached func(err error)) *watch {
	w := &watch{mark: mark, reached: reached}
	w.node.item = w
	if m.lines[l] == nil {
		m.lines[l] = new(list[watch])
	}
	m.lines[l].push(&w.node)
	m.engine.Heat(&m.entry)
	return w
}

// watchStream watches the work that is now queued on a span's stream. It returns
// nil if there is none.
func (m *marks) watchStream(s device.Span, reached func(err error)) (*watch, error) {
	if s.Stream() == device.NoStream {
		return nil, nil
	}
	mark, err := s.Device().MarkStream(s.Stream())
	if err != nil {
		return nil, err
	}
	if idle, err := mark.Reached(); idle {
		mark.Release()
		return nil, err
	}
	return m.watch(line{device: s.Device(), stream: s.Stream()}, mark, reached), nil
}

// drop ends a watch without calling its function.
func (m *marks) drop(w *watch) {
	w.node.leave()
	w.mark.Release()
	m.engine.Heat(&m.entry) // the next in line is not armed
}

// wait blocks until the mark is reached, and drops the watch. It is only for the
// hub's own queues, which hold a few slabs' worth of copies and wait for nobody.
func (m *marks) wait(w *watch) error {
	err := w.mark.Wait()
	m.drop(w)
	return err
}

func (m *marks) Poll() (progressed bool) {
	for l, watches := range m.lines {
		for w := watches.first(); w != nil; w = watches.first() {
			reached, err := w.mark.Reached()
			if !reached {
				break
			}
			m.drop(w)
			w.reached(err)
			progressed = true
		}
		if watches.empty() {
			delete(m.lines, l)
		}
	}
	return progressed
}

func (m *marks) Arm() bool {
	for _, watches := range m.lines {
		w := watches.first()
		if w == nil {
			continue
		}
		if reached, _ := w.mark.Reached(); reached {
			return false
		}
		if !w.armed {
			w.armed = true
			w.mark.Notify(m.wake)
		}
	}
	return true
}

func (m *marks) wake() { m.engine.Wake(&m.entry) }

func (*marks) Signalled() {}
