package peer

import "github.com/tagwire/tagwire/internal/device"

// A Watch is a tenant's wait for work on a device. Its function is called once, outside
// delivery, with the work's error. The tenant drops its watches before the worker closes.
type Watch watch

// WatchStream watches the work that is now queued on a span's stream. It returns nil
// if there is none.
func (h *Hub) WatchStream(s device.Span, reached func(err error)) (*Watch, error) {
	w, err := h.staging().watchStream(s, reached)
	return (*Watch)(w), err
}

// WatchQueue watches the work that a queue has been given so far.
func (h *Hub) WatchQueue(q device.Queue, reached func(err error)) (*Watch, error) {
	mark, err := q.Mark()
	if err != nil {
		return nil, err
	}
	return (*Watch)(h.staging().watch(line{queue: q}, mark, reached)), nil
}

// Unwatch drops a watch whose function has not been called.
func (h *Hub) Unwatch(w *Watch) { h.stager.drop((*watch)(w)) }
