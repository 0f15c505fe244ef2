package forward

import (
	"errors"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/device/cuda/route"
)

// slots is the number of pieces that a middle GPU holds at once, for all transfers.
const slots = 3 * depth

// A relay is an engine's staging memory on one middle GPU.
type relay struct {
	device  device.Device
	memory  device.Span
	idle    []*slot
	retired bool // it lends no more slots, and is closed when all are back
}

// A slot has room for one piece. Its queue copies the piece in, and on the last middle GPU
// out again. Slots work side by side, so that one fills while another empties.
type slot struct {
	relay  *relay
	buffer device.Span
	queue  device.Queue // nil once closed
}

// newRelay makes a relay on d. It allocates last, so that a failure has nothing to free:
// freeing might wait for a user's kernel.
func newRelay(d device.Device) (r *relay, err error) {
	r = &relay{device: d}
	for range slots {
		queue, err := d.NewQueue()
		if err != nil {
			return nil, errors.Join(err, r.closeQueues())
		}
		r.idle = append(r.idle, &slot{relay: r, queue: queue})
	}
	r.memory, err = d.Alloc(slots * route.MaxPiece)
	if err != nil {
		return nil, errors.Join(err, r.closeQueues())
	}
	for i, s := range r.idle {
		s.buffer = r.memory.Part(i*route.MaxPiece, route.MaxPiece)
	}
	return r, nil
}

// take lends a slot, of which one must be idle.
func (r *relay) take() *slot {
	last := len(r.idle) - 1
	s := r.idle[last]
	r.idle = r.idle[:last]
	return s
}

func (r *relay) close() error { return errors.Join(r.closeQueues(), r.device.Free(r.memory)) }

func (r *relay) closeQueues() (err error) {
	for _, s := range r.idle {
		err = errors.Join(err, s.close())
	}
	return err
}

// pass queues the copy of src into s, and from there into dst unless that is empty.
// After an error nothing is under way, and s is closed.
func (s *slot) pass(src, dst device.Span) (mark device.Mark, err error) {
	buffer := s.buffer.Part(0, src.Len())
	err = s.queue.Copy(buffer, src)
	if err == nil && dst.Len() > 0 {
		err = s.queue.Copy(dst, buffer)
	}
	if err == nil {
		mark, err = s.queue.Mark()
	}
	if err != nil {
		// With no mark, only closing tells when a copy that was queued has ended.
		return nil, errors.Join(err, s.close())
	}
	return mark, nil
}

func (s *slot) close() error {
	queue := s.queue
	if queue == nil {
		return nil
	}
	s.queue = nil
	return queue.Close()
}
