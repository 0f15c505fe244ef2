package ipc

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/device/cuda/forward"
	"github.com/tagwire/tagwire/internal/device/cuda/gpu"
	"github.com/tagwire/tagwire/tl"
)

// A source is the peer's memory, for the length of one read.
type source interface {
	// device returns the GPU that holds it.
	device() device.UUID
	// reserve takes what a call of on needs, and reports whether that call would return at once.
	reserve(d *gpu.Device) (ready bool, err error)
	// on returns it in a form that the queues of d can copy. It may wait for the driver.
	on(d *gpu.Device) (device.Span, error)
	// withdrawn reports whether the peer is known to have given up the send.
	withdrawn() bool
	// release ends its use. Once released reports true, the peer may free it. The link is
	// signalled when that changes.
	release()
	released() bool
}

// A read is being prepared in the background, or forwarded, or with a copier, or ending. A
// failure to forward leads to a copier.
type read struct {
	done tl.Completion
	dst  device.Span
	from source

	transfer *forward.Transfer

	copier   *copier
	src      device.Span
	queued   int // bytes that the copier has given its queue
	inFlight int // pieces that have yet to finish

	route tl.Route
	err   error
}

var errStopped = errors.New("cuda: the read was stopped")

// A reader is the side of a link that copies.
type reader struct {
	link       *link
	background background

	reads     map[tl.Completion]*read
	copiers   []*copier // one for each device that has been read into
	forwarded []*read
	ending    []*read // nothing touches their buffers
}

func (r *reader) start(dst device.Span, from source, done tl.Completion) {
	rd := &read{done: done, dst: dst, from: from}
	r.reads[done] = rd
	if r.link.lane.forwarder.MayForward(dst) {
		r.forward(rd)
	} else {
		r.copy(rd)
	}
}

// forward has the forwarder look for paths, and copies the read if it finds none.
func (r *reader) forward(rd *read) {
	var transfer *forward.Transfer
	r.background.run(func() {
		transfer = r.link.lane.forwarder.Start(rd.dst, rd.from.device(), func(middle device.Device) (device.Span, error) {
			return rd.from.on(middle.(*gpu.Device))
		})
	}, func() {
		switch {
		case rd.err != nil:
			r.end(rd)
		case transfer == nil:
			r.copy(rd)
		default:
			rd.transfer, r.forwarded = transfer, append(r.forwarded, rd)
		}
	})
}

// copy starts a read on the ordinary path, once its source is open.
func (r *reader) copy(rd *read) {
	var ready bool
	to, err := gpu.Of(rd.dst)
	if err == nil {
		ready, err = rd.from.reserve(to)
	}
	open := func() { rd.src, err = rd.from.on(to) }
	begin := func() {
		rd.err = cmp.Or(rd.err, err)
		if rd.err != nil {
			r.end(rd)
		} else {
			r.copierFor(to).add(rd)
		}
	}
	switch {
	case err != nil:
		begin()
	case ready:
		open()
		begin()
	default:
		r.background.run(open, begin)
	}
}

func (r *reader) copierFor(to device.Device) *copier {
	i := slices.IndexFunc(r.copiers, func(c *copier) bool { return c.device == to })
	if i < 0 {
		i, r.copiers = len(r.copiers), append(r.copiers, &copier{device: to, background: &r.background, end: r.end})
	}
	return r.copiers[i]
}

// end takes a read whose copies have all finished.
func (r *reader) end(rd *read) {
	rd.copier, rd.transfer = nil, nil
	rd.from.release()
	r.ending = append(r.ending, rd)
}

func (r *reader) stop(done tl.Completion) {
	switch rd := r.reads[done]; {
	case rd == nil:
	case rd.transfer != nil:
		rd.err = errStopped
		rd.transfer.Stop()
	case rd.copier != nil:
		rd.copier.stop(rd)
	default:
		rd.err = cmp.Or(rd.err, errStopped)
	}
}

func (r *reader) poll() (progress bool) {
	progress = r.background.poll()
	if len(r.reads) == 0 {
		return progress
	}
	r.forwarded = slices.DeleteFunc(r.forwarded, func(rd *read) bool {
		moved, ended := rd.transfer.Poll()
		if ended {
			r.forwardEnded(rd)
		}
		progress = progress || moved || ended
		return ended
	})
	for _, c := range r.copiers {
		progress = c.poll() || progress
	}

	// A completion may close the link, which forgets the reads.
	ending := r.ending
	r.ending = nil
	for _, rd := range ending {
		switch {
		case r.reads[rd.done] != rd:
		case !rd.from.released():
			r.ending = append(r.ending, rd)
		default:
			delete(r.reads, rd.done)
			if rd.err == nil {
				r.link.endpoint.Routed(rd.done, rd.route)
			}
			rd.done.Transferred(rd.err)
			progress = true
		}
	}
	return progress
}

func (r *reader) forwardEnded(rd *read) {
	route, err := rd.transfer.Result()
	rd.transfer = nil
	if err != nil && rd.err == nil {
		r.copy(rd)
		return
	}
	rd.route, rd.err = route, cmp.Or(rd.err, err)
	r.end(rd)
}

func (r *reader) arm() bool {
	for _, c := range r.copiers {
		c.notify(r.background.wake)
	}
	return !r.background.due() &&
		!slices.ContainsFunc(r.ending, func(rd *read) bool { return rd.from.released() }) &&
		!slices.ContainsFunc(r.forwarded, func(rd *read) bool { return !rd.transfer.Arm(r.background.wake) })
}

func (r *reader) close() {
	for done := range r.reads {
		r.stop(done)
	}
	r.background.finish()
	for _, rd := range r.forwarded {
		rd.transfer.Close()
		r.end(rd)
	}
	for _, c := range r.copiers {
		c.close()
	}
	clear(r.reads)
	r.copiers, r.forwarded, r.ending = nil, nil, nil
}
