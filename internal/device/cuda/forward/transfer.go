package forward

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/tl"
)

// depth is the number of pieces that are under way on one path.
const depth = 4

var (
	errStopped = errors.New("forwarding was stopped")
	errRetired = errors.New("a middle GPU has failed")
)

// A Transfer is one message on its way.
type Transfer struct {
	engine *Engine
	route  tl.Route
	piece  int
	legs   []*leg
	err    error // once it is set, no more copies are queued
}

// A leg is the share of a message that takes one path.
type leg struct {
	relays   []*relay
	start    int // within the message
	src, dst device.Span
	begun    int // the bytes of the pieces that have set out
	moving   []*piece
}

// A piece is one part of a leg. It takes a slot on every relay of its leg before it starts. If
// it took them one by one, two pieces going in opposite directions could deadlock.
type piece struct {
	dst   device.Span
	slots []*slot
	at    int         // the slot whose queue is at work
	mark  device.Mark // of that work
}

// open maps the source for each leg.
func (t *Transfer) open(source Source) error {
	for _, l := range t.legs {
		first := l.relays[0].device
		src, err := source(first)
		if err != nil {
			return err
		}
		if src.Len() < l.start+l.dst.Len() {
			return fmt.Errorf("it has only %d bytes", src.Len())
		}
		if src.Device() != first && !shared(src) {
			return errors.New("peer access does not cover it")
		}
		if err := connect(first, src.Device()); err != nil {
			return err
		}
		l.src = src.Part(l.start, l.dst.Len())
	}
	return nil
}

// Poll advances the transfer. It reports whether it got anything done, and whether the
// transfer has ended and let go of both buffers.
func (t *Transfer) Poll() (progress, ended bool) {
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	for _, l := range t.legs {
		l.moving = slices.DeleteFunc(l.moving, func(p *piece) bool {
			reached, err := p.mark.Reached()
			progress = progress || reached
			return reached && !t.advance(p, err)
		})
	}
	progress = t.fill() || progress
	return progress, t.ended()
}

// Result returns how an ended transfer went. After an error, dst may hold anything.
func (t *Transfer) Result() (tl.Route, error) {
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	if t.err != nil {
		return tl.Route{}, t.err
	}
	return t.route, nil
}

// Arm reports false if Poll has something to do. Otherwise it has wake called, from any
// goroutine, once Poll has. Wake must not block.
func (t *Transfer) Arm(wake func()) bool {
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	if t.ended() || slices.ContainsFunc(t.legs, t.ready) {
		return false
	}
	t.engine.waiting[t] = wake
	for _, l := range t.legs {
		for _, p := range l.moving {
			p.mark.Notify(wake)
		}
	}
	return true
}

// Stop makes the transfer end, with an error, as soon as the queued copies have.
func (t *Transfer) Stop() {
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	delete(t.engine.waiting, t)
	if !t.ended() {
		t.err = cmp.Or(t.err, errStopped)
	}
}

// Close stops the transfer and waits until it has ended.
func (t *Transfer) Close() {
	t.Stop()
	for _, l := range t.legs {
		for _, p := range l.moving {
			err := p.mark.Wait() // without the lock, which other transfers need
			t.engine.mu.Lock()
			t.advance(p, err)
			t.engine.mu.Unlock()
		}
		l.moving = nil
	}
}

func (t *Transfer) ended() bool {
	return !slices.ContainsFunc(t.legs, func(l *leg) bool {
		return len(l.moving) > 0 || t.err == nil && l.begun < l.dst.Len()
	})
}

// ready reports whether l has a piece that need not wait to set out.
func (t *Transfer) ready(l *leg) bool {
	return t.err == nil && l.begun < l.dst.Len() && len(l.moving) < depth &&
		!slices.ContainsFunc(l.relays, func(r *relay) bool { return len(r.idle) == 0 && !r.retired })
}

// fill sends off the pieces that are ready, from each leg in turn, and reports whether there were any.
func (t *Transfer) fill() (progress bool) {
	for range depth {
		for _, l := range t.legs {
			if t.ready(l) {
				t.begin(l)
				progress = true
			}
		}
	}
	return progress
}

func (t *Transfer) begin(l *leg) {
	if slices.ContainsFunc(l.relays, func(r *relay) bool { return r.retired }) {
		t.err = errRetired
		return
	}
	n := min(t.piece, l.dst.Len()-l.begun)
	p := &piece{dst: l.dst.Part(l.begun, n)}
	for _, r := range l.relays {
		p.slots = append(p.slots, r.take())
	}
	if t.hop(p, l.src.Part(l.begun, n)) {
		l.moving = append(l.moving, p)
	}
	l.begun += n
}

// advance is called when p's present copy has ended. It starts the next, and reports whether
// there is one.
func (t *Transfer) advance(p *piece, err error) bool {
	p.mark.Release()
	if err != nil || t.err != nil || p.at == len(p.slots)-1 {
		t.finish(p, err)
		return false
	}
	p.at++
	return t.hop(p, p.slots[p.at-1].buffer.Part(0, p.dst.Len()))
}

// hop queues the work of p's present slot, and reports whether it could.
func (t *Transfer) hop(p *piece, src device.Span) bool {
	var dst device.Span
	if p.at == len(p.slots)-1 {
		dst = p.dst
	}
	var err error
	p.mark, err = p.slots[p.at].pass(src, dst)
	if err != nil {
		t.finish(p, err)
	}
	return err == nil
}

// finish gives back the slots of a piece. An error is that of its present one.
func (t *Transfer) finish(p *piece, err error) {
	if err != nil {
		r := p.slots[p.at].relay
		t.err = cmp.Or(t.err, fmt.Errorf("forward through %v: %w", r.device.UUID(), err))
		t.engine.retireRelay(r, err)
	}
	for _, s := range p.slots {
		s.relay.idle = append(s.relay.idle, s)
		t.engine.relayChanged(s.relay)
	}
}
