package resend

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/explore"
	"github.com/tagwire/tagwire/tl"
)

// The model has two sides that each send a few frames over a link that may be cut at any step.
// Each side notices a cut by itself, and may go on reading the old link until then.
const (
	modelFrames = 3
	modelCuts   = 2
)

var modelLimits = Limits{Kept: 2 * Overhead, Unreported: Overhead}

type packet struct {
	action Action // Wait for a new frame
	word   uint64
}

type modelSide struct {
	stream          Stream
	sent, delivered uint64
	link            int      // the number of the one that it uses
	inbox           []packet // on its way to this side, on that link
	next            []packet // on its way on a link that this side has yet to take up
}

type world struct {
	sides [2]modelSide
	wrong error
}

func (w world) clone() world {
	for i := range w.sides {
		s := &w.sides[i]
		s.stream.log.buf, s.inbox, s.next = slices.Clone(s.stream.log.buf), slices.Clone(s.inbox), slices.Clone(s.next)
	}
	return w
}

func (w world) key() (key string) {
	for _, s := range w.sides {
		s.stream.log = log{used: s.stream.log.used}
		key += fmt.Sprint(s)
	}
	return key + fmt.Sprint(w.wrong)
}

func (w *world) send(i int, p packet) {
	switch to := &w.sides[1-i]; w.sides[i].link {
	case to.link:
		to.inbox = append(to.inbox, p)
	case to.link + 1:
		to.next = append(to.next, p)
	}
}

func (s *modelSide) deliver() error {
	p := s.inbox[0]
	s.inbox = s.inbox[1:]
	switch {
	case p.action == SendAck:
		return s.stream.OnAck(p.word)
	case p.action == SendResume:
		return s.stream.OnResume(p.word)
	case !s.stream.Receiving():
		return errors.New("a frame has come before both sides have resumed")
	case p.word != s.delivered:
		return fmt.Errorf("frame %d has come in place of %d", p.word, s.delivered)
	}
	s.delivered++
	s.stream.Received(0)
	return nil
}

func (w world) moves(cut func(*Stream)) (moves []explore.Move[world]) {
	for i, side := range w.sides {
		add := func(name string, optional bool, change func(w *world, s *modelSide)) {
			to := w.clone()
			change(&to, &to.sides[i])
			moves = append(moves, explore.Move[world]{Name: fmt.Sprint(i, " ", name), To: to, Optional: optional})
		}
		if step := side.stream.Next(); step.Action != Wait {
			add(fmt.Sprint("sends what it owes: ", step.Action), false, func(w *world, s *modelSide) {
				w.send(i, packet{step.Action, step.Count + step.Header.W1})
				s.stream.Did(step)
			})
		}
		if side.sent < modelFrames && side.stream.Live() && side.stream.HasRoom(0) {
			add("sends a new frame", false, func(w *world, s *modelSide) {
				w.send(i, packet{Wait, s.sent})
				s.stream.Sent(tl.Header{W1: s.sent}, nil)
				s.sent++
			})
		}
		if len(side.inbox) > 0 {
			add("receives", false, func(w *world, s *modelSide) { w.wrong = s.deliver() })
		}
		if behind := side.link < w.sides[1-i].link; behind || side.link == w.sides[1-i].link && side.link < modelCuts {
			add("takes up a new link", !behind, func(_ *world, s *modelSide) {
				s.link, s.inbox, s.next = s.link+1, s.next, nil
				cut(&s.stream)
			})
		}
	}
	return moves
}

func model(cut func(*Stream)) explore.Model[world, string] {
	return explore.Model[world, string]{
		Start:  world{sides: [2]modelSide{{stream: New(modelLimits)}, {stream: New(modelLimits)}}},
		Key:    world.key,
		Moves:  func(w world) []explore.Move[world] { return w.moves(cut) },
		Unsafe: func(w world) error { return w.wrong },
		Unsettled: func(w world) error {
			for _, s := range w.sides {
				if s.delivered < modelFrames || !s.stream.Settled() {
					return errors.New("some frame is not delivered, or not confirmed")
				}
			}
			return nil
		},
	}
}

func TestEveryOrderOfStepsDeliversEachFrameOnce(t *testing.T) {
	states, err := model((*Stream).Cut).Search()
	require.NoError(t, err)
	t.Log(states, "states")
}

func TestModelNoticesASideThatDoesNotResume(t *testing.T) {
	_, err := model(func(*Stream) {}).Search()
	require.ErrorContains(t, err, "has come in place of")
}
