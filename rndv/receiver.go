package rndv

import (
	"errors"
	"fmt"
)

var errOverlap = errors.New("rndv: pieces overlap, and leave a gap")

// A Receiver is the receiving end of one transfer, from its grant on.
type Receiver struct {
	grant Grant

	read     int // [0,read) has been read
	inFlight int // the length of a read that has started and not ended
	written  int // [grant.From,grant.From+written) was written, as Finish said
	pieces   int // bytes that came in pieces
	// spanSum is the sum of span over those pieces. Pieces that cover a range exactly once
	// add up to the span of that range, in any order, and overlapping pieces almost never
	// do. So overlaps are found without a record of each piece.
	spanSum uint64

	readFailed bool
	released   bool
	finished   bool
	stopped    bool
}

// NewReceiver returns the receiver of a transfer for which g is being sent.
func NewReceiver(g Grant) Receiver { return Receiver{grant: g} }

// ResumeReceiver returns the receiver of a transfer for which the bytes [from,to) are being asked
// for again. See [Sender.Regrant].
func ResumeReceiver(from, to int) Receiver {
	return Receiver{grant: Grant{From: from, To: to}, read: from, released: true, finished: true}
}

// Accepts checks a piece of n bytes before it is stored, and changes nothing. A
// piece that it accepts lies within [0,To).
//
// Pieces that overlap one another are detected once their lengths add up, which is
// before the transfer can succeed.
func (r *Receiver) Accepts(offset, n int) error {
	first, from, to := r.firstRequested(), r.grant.From, r.grant.To
	switch {
	case n <= 0 || offset < first || offset > to || n > to-offset:
		return fmt.Errorf("rndv: a piece of %d bytes at offset %d is not within [%d,%d)", n, offset, first, to)
	case r.written > 0 && offset < from+r.written && offset+n > from:
		return fmt.Errorf("rndv: a piece of %d bytes at offset %d overlaps [%d,%d), which was written",
			n, offset, from, from+r.written)
	case n > r.missing():
		return fmt.Errorf("rndv: a piece of %d bytes when only %d are missing", n, r.missing())
	case n == r.missing() && !r.coversOnce(span(offset, offset+n)):
		return errOverlap
	}
	return nil
}

// OnPiece records that an accepted piece of n bytes has been stored.
func (r *Receiver) OnPiece(offset, n int) {
	r.pieces += n
	r.spanSum += span(offset, offset+n)
}

// OnFinish takes the sender's Finish, which says how many bytes it wrote.
func (r *Receiver) OnFinish(written int) error {
	room := min(r.grant.To-r.grant.From, r.missing())
	switch {
	case !r.grant.needsFinish():
		return errors.New("rndv: a finish for a transfer that has only pieces")
	case r.finished:
		return errors.New("rndv: a second finish for one message")
	case r.grant.From > 0 && !r.released:
		return errors.New("rndv: a finish before the release")
	case written != 0 && !r.grant.Writable:
		return fmt.Errorf("rndv: a finish claims %d bytes written without a write key", written)
	case written < 0 || written > room:
		return fmt.Errorf("rndv: a finish claims %d bytes written where there was room for %d", written, room)
	case written == r.missing() && !r.coversOnce(span(r.grant.From, r.grant.From+written)):
		return errOverlap
	}
	r.written, r.finished = written, true
	return nil
}

// Stop gives up the transfer; the caller sends Stop, and drops pieces from now
// on. If mustWait is set the sender may still be writing, and the buffer must be
// kept until Next gives Done or a Cancel comes. It must also be kept while Busy.
func (r *Receiver) Stop() (mustWait bool) {
	r.stopped = true
	return r.exposed()
}

// Stopped reports whether Stop was called. If so, Done does not mean success.
func (r *Receiver) Stopped() bool { return r.stopped }

// Next returns what to do now, and changes nothing. A read is at most limit bytes
// long; limit must be positive.
func (r *Receiver) Next(limit int) Step {
	switch {
	case r.Busy(), r.stopped && r.exposed():
		return Step{Action: Wait}
	case r.stopped:
		return Step{Action: Done}
	case r.read < r.grant.From && !r.readFailed:
		return rangeStep(Read, r.read, r.grant.From, limit)
	case r.grant.From > 0 && !r.released:
		return Step{Action: SendRelease, Len: r.read}
	case r.missing() > 0 || r.grant.needsFinish() && !r.finished:
		return Step{Action: Wait}
	}
	return Step{Action: Done}
}

// Did records that the step which Next returned was carried out.
func (r *Receiver) Did(step Step) {
	switch step.Action {
	case Read:
		r.read += step.Len
	case SendRelease:
		r.released = true
	}
}

// Failed records that the Read which Next returned failed. The sender will be
// asked for its bytes and all that follow.
func (r *Receiver) Failed(step Step) {
	if step.Action == Read {
		r.readFailed = true
	}
}

// Started records that the Read which Next returned goes on in the background.
// Ended follows, in place of Did or Failed.
func (r *Receiver) Started(step Step) { r.inFlight = step.Len }

// Busy reports whether a read has started and not ended.
func (r *Receiver) Busy() bool { return r.inFlight > 0 }

// Ended records the end of the read that was started.
func (r *Receiver) Ended(succeeded bool) {
	step := Step{Action: Read, Offset: r.read, Len: r.inFlight}
	r.inFlight = 0
	if succeeded {
		r.Did(step)
	} else {
		r.Failed(step)
	}
}

// exposed reports whether the sender may yet write to the buffer.
func (r *Receiver) exposed() bool { return r.grant.Writable && !r.finished }

// firstRequested returns the first offset that the sender has been asked to deliver.
func (r *Receiver) firstRequested() int {
	if r.released {
		return r.read
	}
	return r.grant.From
}

// missing returns how many of the bytes asked of the sender are not known to have arrived.
func (r *Receiver) missing() int { return r.grant.To - r.firstRequested() - r.pieces - r.written }

// coversOnce reports whether the last span and the earlier ones together cover
// each requested byte exactly once.
func (r *Receiver) coversOnce(last uint64) bool {
	from := r.grant.From
	return r.spanSum+span(from, from+r.written)+last == span(r.firstRequested(), r.grant.To)
}

// span hashes the range [from,to), so that span(a,b)+span(b,c) is span(a,c).
func span(from, to int) uint64 { return hashOffset(to) - hashOffset(from) }

func hashOffset(offset int) uint64 {
	const odd = 0x9e3779b97f4a7c15
	x := uint64(offset) * odd
	x = (x ^ x>>32) * odd
	return x ^ x>>29
}
