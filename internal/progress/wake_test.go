package progress

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/testenv"
)

// A sleeper is a source that never has work. It reports a poll after it was armed.
type sleeper struct {
	Entry
	onArm  func() // runs once
	armed  bool
	polled context.CancelFunc
}

func (s *sleeper) Poll() bool {
	if s.armed {
		s.polled()
	}
	return false
}

func (s *sleeper) Arm() bool {
	if !s.armed {
		s.armed = true
		s.onArm()
	}
	return true
}

func (*sleeper) Signalled() {}

// The model covers these two moments in its own copy of the engine's steps. This
// holds the real engine to them, with no caller or heartbeat to hide a loss.
func TestWakeIsHeardOnBothSidesOfFallingAsleep(t *testing.T) {
	for name, onArm := range map[string]func(*Engine, *Entry){
		"just before": (*Engine).Wake,
		"after": func(e *Engine, s *Entry) {
			go func() {
				e.Lock() // which is next free once the engine is asleep
				defer e.unlock()
				e.Wake(s)
			}()
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
			defer cancel()
			e, err := New(0)
			require.NoError(t, err)
			defer e.Close()

			s := &sleeper{polled: cancel}
			s.Source, s.onArm = s, func() { onArm(e, &s.Entry) }
			e.Lock()
			e.Add(&s.Entry)
			e.Unlock()
			<-ctx.Done()
			e.Lock()
			defer e.Unlock()
			e.Remove(&s.Entry)
			require.ErrorIs(t, ctx.Err(), context.Canceled, "the source was not polled")
		})
	}
}
