package ipc

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/device/cuda/forward"
)

// A source is the peer's memory, for the length of one read.
type source interface {
	// device returns the GPU that holds it.
	device() device.UUID
	// on returns it in a form that the queues of d can copy.
	on(d device.Device) (device.Span, error)
	// withdrawn reports whether the peer is known to have given up the send.
	withdrawn() bool
	// release ends its use. Once released reports true, the peer may free it. The link is
	// signalled when that changes.
	release()
	released() bool
}

// A read is forwarded, or with a copier, or ending. A failure to forward leads to a copier.
type read struct {
	done device.Completion
	dst  device.Span
	from source

	transfer *forward.Transfer

	copier   *copier
	src      device.Span
	queued   int // bytes that the copier has given its queue
	inFlight int // pieces that have yet to finish

	route device.Route
	err   error
}

var errStopped = errors.New("cuda: the read was stopped")

// A reader is the side of a link that copies.
type reader struct {
	link *link
	wake func()

	reads     map[device.Completion]*read
	copiers   []*copier // one for each device that has been read into
	forwarded []*read
	ending    []*read // nothing touches their buffers
}

func (r *reader) start(dst device.Span, from source, done device.Completion) error {
	rd := &read{done: done, dst: dst, from: from}
	rd.transfer = r.link.lane.forwarder.Start(dst, from.device(), from.on)
	if rd.transfer != nil {
		r.forwarded = append(r.forwarded, rd)
	} else if err := r.copy(rd); err != nil {
		from.release()
		if from.released() {
			return err
		}
		rd.err, r.ending = err, append(r.ending, rd)
	}
	r.reads[done] = rd
	return nil
}

// copy starts a read on the ordinary path.
func (r *reader) copy(rd *read) (err error) {
	to := rd.dst.Device()
	rd.src, err = rd.from.on(to)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(r.copiers, func(c *copier) bool { return c.device == to })
	if i < 0 {
		i, r.copiers = len(r.copiers), append(r.copiers, &copier{device: to, end: r.end})
	}
	r.copiers[i].add(rd)
	return nil
}

// end takes a read whose copies have all finished.
func (r *reader) end(rd *read) {
	rd.copier, rd.transfer = nil, nil
	rd.from.release()
	r.ending = append(r.ending, rd)
}

func (r *reader) stop(done device.Completion) {
	switch rd := r.reads[done]; {
	case rd == nil:
	case rd.transfer != nil:
		rd.err = errStopped
		rd.transfer.Stop()
	case rd.copier != nil:
		rd.copier.stop(rd)
	}
}

func (r *reader) poll() (progress bool) {
	if len(r.reads) == 0 {
		return false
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
			rd.done.Copied(rd.route, rd.err)
			progress = true
		}
	}
	return progress
}

func (r *reader) forwardEnded(rd *read) {
	route, err := rd.transfer.Result()
	rd.transfer = nil
	if err != nil && rd.err == nil {
		err = r.copy(rd)
		if err == nil {
			return
		}
	}
	rd.route, rd.err = route, cmp.Or(rd.err, err)
	r.end(rd)
}

func (r *reader) arm() bool {
	for _, c := range r.copiers {
		c.notify(r.wake)
	}
	return !slices.ContainsFunc(r.ending, func(rd *read) bool { return rd.from.released() }) &&
		!slices.ContainsFunc(r.forwarded, func(rd *read) bool { return !rd.transfer.Arm(r.wake) })
}

func (r *reader) close() {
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
