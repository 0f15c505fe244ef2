package script

import (
	"net"
	"os"
	"runtime"
	"time"

	"github.com/tagwire/tagwire/tl"
)

// await calls done until it reports true or Patience runs out.
func await(done func() bool) error {
	start := time.Now()
	for !done() {
		switch waited := time.Since(start); {
		case waited > Patience:
			return os.ErrDeadlineExceeded
		case waited > 20*time.Microsecond:
			time.Sleep(min(waited, time.Millisecond))
		default:
			runtime.Gosched()
		}
	}
	return nil
}

// A laneCarrier carries frames in a link that the lane's own driver has made. It polls
// only while a script waits, so a script that does not receive lets the link fill.
type laneCarrier struct {
	link tl.Link
	tl.Abilities
	arrived []Frame
	err     error // that ended the link
}

func newLaneCarrier(link tl.Link) *laneCarrier {
	d := &laneCarrier{link: link, Abilities: tl.AbilitiesOf(link)}
	link.Start(d)
	return d
}

func (d *laneCarrier) Deliver(h tl.Header, body []byte) bool {
	d.arrived = append(d.arrived, frameOf(h, body))
	return true
}

func (*laneCarrier) Place(tl.Header, int) []byte { return nil }
func (*laneCarrier) Placed(tl.Header, int)       {}
func (*laneCarrier) Wake()                       {}

// poll reports whether the link has ended. Nobody watches its descriptor, so each
// poll is taken to follow an event.
func (d *laneCarrier) poll() (ended bool) {
	if d.err == nil {
		if d.Pollable != nil {
			d.Pollable.Signalled()
		}
		_, d.err = d.link.Poll()
	}
	return d.err != nil
}

func (d *laneCarrier) send(frames []Frame) error {
	flush := func() bool { return d.Flusher == nil || d.Flusher.Flush() }
	if err := await(func() bool {
		for d.err == nil && len(frames) > 0 && d.link.Send(frames[0].header(), frames[0].Body) {
			frames = frames[1:]
		}
		return d.err != nil || flush() && len(frames) == 0 || d.poll()
	}); err != nil {
		return err
	}
	return d.err
}

func (d *laneCarrier) ready() bool { return len(d.arrived) > 0 || d.poll() || len(d.arrived) > 0 }

func (d *laneCarrier) receive() (Frame, error) {
	if err := await(d.ready); err != nil {
		return Frame{}, err
	}
	if len(d.arrived) == 0 {
		return Frame{}, d.err
	}
	f := d.arrived[0]
	d.arrived = d.arrived[1:]
	return f, nil
}

func (d *laneCarrier) close() {
	_ = d.link.Close() // package lanetest judges the result
	d.err = net.ErrClosed
}
