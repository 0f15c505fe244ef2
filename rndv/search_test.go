package rndv

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const searchSize = 6

// A message is anything but a piece. An argument is Release's or Finish's.
type message struct {
	kind string
	arg  int
}

// A channel is a FIFO queue that can be compared. It is far longer than needed.
type channel [4]message

func (c *channel) push(kind string, arg int) { c[slices.Index(c[:], message{})] = message{kind, arg} }

func (c *channel) pop() message {
	m := c[0]
	copy(c[:], append(c[1:], message{}))
	return m
}

type outcome uint8

const (
	running outcome = iota
	succeeded
	failed
)

// A world is a whole transfer at one moment: both ends and all that is between.
type world struct {
	grant Grant
	s     Sender
	r     Receiver

	toSender, toReceiver channel
	pieces               [searchSize]int // lengths in flight by offset; they arrive in any order

	send, receive outcome
	gaveUp        bool            // either side did so of its own accord
	stored        [searchSize]int // how often each byte reached the receiver's buffer
	cancelOwed    bool            // the send has ended, but for a write in the background
	cancelHad     bool            // the receive has, but for a read
	staleRead     bool            // a read came after the sender had let go of its buffer
}

// A search visits every world that can be reached, and checks each move.
type search struct {
	*testing.T
	limit    int
	seen     map[world]bool
	endings  map[[2]outcome]bool
	path     []string
	visiting map[world]bool
}

func (x *search) check(ok bool, problem any) {
	if !ok {
		x.Fatalf("%v after %q", problem, x.path)
	}
}

func (x *search) store(w *world, offset, n int) {
	x.check(w.receive == running, "the buffer was written after the receive had ended")
	for i := range n {
		w.stored[offset+i]++
	}
}

func (x *search) visit(w world) {
	x.check(!x.visiting[w], "the transfer can go on for ever")
	if x.seen[w] {
		return
	}
	x.seen[w], x.visiting[w] = true, true
	defer delete(x.visiting, w)

	moves := 0
	try := func(name string, move func(*world)) {
		next := w
		x.path = append(x.path, name)
		move(&next)
		x.visit(next)
		x.path = x.path[:len(x.path)-1]
		moves++
	}
	x.senderMoves(w, try)
	x.receiverMoves(w, try)
	x.backgroundMoves(w, try)
	x.deliveries(w, try)
	if moves == 0 {
		x.check(w.send != running && w.receive != running, "deadlock")
		x.check(w.gaveUp || w.send == succeeded && w.receive == succeeded, "a failure though nobody gave up")
		x.endings[[2]outcome{w.send, w.receive}] = true
	}

	// These come after the test for deadlock: nobody should have to give up.
	if w.send == running && !w.cancelOwed {
		try("cancel", func(w *world) {
			w.gaveUp = true
			w.endSend(true)
		})
	}
	if w.receive == running && !w.r.Stopped() {
		try("stop", func(w *world) {
			w.gaveUp = true
			w.toSender.push("Stop", 0)
			mustWait := w.r.Stop() || w.r.Busy()
			x.check(mustWait == (w.r.Next(x.limit).Action == Wait), "Stop and Next disagree")
			if !mustWait {
				w.receive = failed
			}
		})
	}
}

// endSend ends the send early, unless that must wait for a write.
func (w *world) endSend(cancel bool) {
	w.cancelOwed = w.s.Busy()
	if w.cancelOwed {
		return
	}
	w.send = failed
	if cancel {
		w.toReceiver.push("Cancel", 0)
	}
}

// backgroundMoves starts and ends reads and writes. Their bytes land at the last moment.
func (x *search) backgroundMoves(w world, try func(string, func(*world))) {
	if step := w.s.Next(x.limit); w.send == running && step.Action == Write {
		try("write starts", func(w *world) { w.s.Started(step) })
	}
	if step := w.r.Next(x.limit); w.receive == running && step.Action == Read {
		try("read starts", func(w *world) { w.r.Started(step) })
	}
	for _, whole := range []bool{true, false} {
		if w.s.Busy() {
			try(fmt.Sprint("write ends, whole: ", whole), func(w *world) {
				x.check(w.send == running, "the buffer was read after the send had ended")
				x.store(w, 0, 0)
				if whole {
					x.store(w, w.s.next, w.s.inFlight)
				}
				w.s.Ended(whole)
				if w.cancelOwed {
					w.endSend(true)
				}
			})
		}
		if w.r.Busy() {
			try(fmt.Sprint("read ends, whole: ", whole), func(w *world) {
				x.store(w, 0, 0)
				if whole {
					w.staleRead = w.staleRead || w.send != running
					x.store(w, w.r.read, w.r.inFlight)
				}
				w.r.Ended(whole)
				if w.cancelHad {
					w.receive = failed
				}
			})
		}
	}
}

func (x *search) senderMoves(w world, try func(string, func(*world))) {
	step := w.s.Next(x.limit)
	if w.send != running || step.Action == Wait {
		return
	}
	try(fmt.Sprint("sender ", step), func(w *world) {
		switch step.Action {
		case SendPiece:
			x.check(w.pieces[step.Offset] == 0, "a piece was sent twice")
			w.pieces[step.Offset] = step.Len
		case Write:
			x.check(w.grant.Writable, "a write without a key")
			x.store(w, step.Offset, step.Len)
		case SendFinish:
			w.toReceiver.push("Finish", step.Len)
		}
		w.s.Did(step)
		if w.s.Next(x.limit).Action == Done {
			w.send = succeeded
		}
	})
	if step.Action == Write {
		try("write fails", func(w *world) { w.s.Failed(step) })
	}
}

func (x *search) receiverMoves(w world, try func(string, func(*world))) {
	step := w.r.Next(x.limit)
	if w.receive != running || step.Action == Wait {
		return
	}
	try(fmt.Sprint("receiver ", step), func(w *world) {
		switch {
		case step.Action == Read:
			w.staleRead = w.staleRead || w.send != running
			x.store(w, step.Offset, step.Len)
		case step.Action == SendRelease:
			w.toSender.push("Release", step.Len)
		case w.r.Stopped():
			w.receive = failed
		default:
			w.receive = succeeded
			x.check(!w.staleRead, "a receive succeeded with bytes read after the send had ended")
			var want [searchSize]int
			copy(want[:], slices.Repeat([]int{1}, w.grant.To))
			x.check(w.stored == want, "a receive succeeded without every byte exactly once")
		}
		w.r.Did(step)
	})
	if step.Action == Read {
		try("read fails", func(w *world) { w.r.Failed(step) })
	}
}

func (x *search) deliveries(w world, try func(string, func(*world))) {
	if kind := w.toSender[0].kind; kind != "" {
		try(kind+" arrives", func(w *world) {
			var err error
			switch m := w.toSender.pop(); {
			case w.send != running:
			case m.kind == "Grant":
				err = w.s.OnGrant(w.grant)
			case m.kind == "Release":
				err = w.s.OnRelease(m.arg)
			default:
				w.endSend(w.s.OnStop())
				x.check((w.s.Next(x.limit).Action == Done) != w.s.Busy(), "the sender went on after Stop, or did not wait for its write")
			}
			x.check(err == nil, err)
		})
	}
	if kind := w.toReceiver[0].kind; kind != "" {
		try(kind+" arrives", func(w *world) {
			switch m := w.toReceiver.pop(); {
			case w.receive != running:
			case m.kind == "Finish":
				err := w.r.OnFinish(m.arg)
				x.check(err == nil, err)
			case w.r.Busy():
				w.cancelHad = true
			default:
				w.receive = failed
			}
		})
	}
	for offset, n := range w.pieces {
		if n == 0 {
			continue
		}
		try(fmt.Sprint("piece arrives at ", offset), func(w *world) {
			w.pieces[offset] = 0
			if w.receive == running && !w.r.Stopped() {
				err := w.r.Accepts(offset, n)
				x.check(err == nil, err)
				x.store(w, offset, n)
				w.r.OnPiece(offset, n)
			}
		})
	}
}

// TestEveryInterleaving tries every grant of a small message under every order of
// events, with a failed read, a failed write, Cancel and Stop at every point, and
// with each read and write done at once or in the background.
func TestEveryInterleaving(t *testing.T) {
	var grants []Grant
	for _, to := range []int{0, 1, searchSize - 1, searchSize} {
		for from := range to + 1 {
			grants = append(grants, Grant{From: from, To: to})
			if from < to {
				grants = append(grants, Grant{From: from, To: to, Writable: true})
			}
		}
	}
	for _, g := range grants {
		t.Run(fmt.Sprintf("%+v", g), func(t *testing.T) {
			for _, limit := range []int{2, searchSize} {
				w := world{grant: g, s: NewSender(searchSize, g.From > 0), r: NewReceiver(g)}
				w.toSender.push("Grant", 0)
				x := search{
					T: t, limit: limit,
					seen: map[world]bool{}, visiting: map[world]bool{}, endings: map[[2]outcome]bool{},
				}
				x.visit(w)
				require.Contains(t, x.endings, [2]outcome{succeeded, succeeded})
				assert.Contains(t, x.endings, [2]outcome{failed, failed})
			}
		})
	}
}
