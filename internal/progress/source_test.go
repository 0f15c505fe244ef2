package progress

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/link/ring"
	"github.com/tagwire/tagwire/tl"
)

// A sender is a source with a frame that waits for room in a real ring.
type sender struct {
	ring.Port
	tl.Receiver
	peer ring.Port
	sent bool
}

func (s *sender) Poll() bool {
	if s.sent {
		return false
	}
	s.sent = s.Send(tl.Header{}, nil)
	return s.sent
}

func (*sender) Signalled()                     {}
func (*sender) Wake()                          {}
func (*sender) Deliver(tl.Header, []byte) bool { return true }

// These are two of the model's counterexamples, played on the real code. The
// ticks come while the poller has lent its core to another process.
func TestRoomIsNoticedBetweenPolls(t *testing.T) {
	for name, meanwhile := range map[string]func(*sender){
		"nothing else is sent": func(*sender) {},
		"a heartbeat is sent":  func(s *sender) { s.Send(tl.Header{}, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			s, out, in := new(sender), ring.New(4<<10), ring.New(4<<10)
			s.Init(out, in, func() {})
			s.peer.Init(in, out, func() {})
			s.Start(s)
			s.peer.Start(s)
			for s.Send(tl.Header{}, nil) {
				continue
			}

			e, err := New(0)
			require.NoError(t, err)
			defer e.Close()
			e.Lock()
			defer e.Unlock()
			entry := &Entry{Source: s}
			e.Add(entry)
			defer e.Remove(entry)

			_, err = s.peer.Poll()
			require.NoError(t, err)
			meanwhile(s)
			e.poller = e.NewWaiter(1)
			for range 3 {
				e.serve(true, false)
			}
			e.poller = nil
			e.turn()
			assert.True(t, s.sent)
		})
	}
}

func TestFastPathLeavesNobodyWaiting(t *testing.T) {
	e, err := New(0)
	require.NoError(t, err)
	defer e.Close()
	e.Lock()
	defer e.Unlock()
	e.policy.procs = math.MaxInt // whatever other engines there are
	entry := &Entry{Source: &sender{sent: true}}
	e.Add(entry)
	defer e.Remove(entry)

	w := e.NewWaiter(1)
	e.beginPark(w, false)
	assert.Nil(t, e.SoleSource())
	assert.False(t, e.polled, "the background goroutine must take over")
	e.endPark(w)

	uses := 0
	for e.SoleSource() != nil {
		uses++
		require.Less(t, uses, busyCheckEffort, "cold sources never get a check")
	}
	assert.Positive(t, uses)
}

func TestArmLeavesASourceThatHasWork(t *testing.T) {
	e, err := New(0)
	require.NoError(t, err)
	defer e.Close()
	e.Lock()
	defer e.Unlock()
	source := &chore{pending: true}
	entry := &Entry{Source: source}
	e.Add(entry)
	defer e.Remove(entry)

	e.arm(entry)
	assert.Len(t, e.hot, 1)
	source.pending = false
	e.arm(entry)
	assert.Empty(t, e.hot)
}

// A chore is a source that only says whether it has work.
type chore struct{ pending bool }

func (c *chore) Poll() bool { return c.pending }
func (c *chore) Arm() bool  { return !c.pending }
func (*chore) Signalled()   {}

func TestBrokenInvariantsAreNoticed(t *testing.T) {
	awake := Engine{open: true}
	assert.Panics(t, awake.checkInvariants)
	awake.audit.timerSet = true
	assert.NotPanics(t, awake.checkInvariants)

	asleep := Engine{open: true, asleep: true}
	assert.NotPanics(t, asleep.checkInvariants)
	asleep.hot = []*Entry{{}}
	assert.Panics(t, asleep.checkInvariants)
}

func TestACrowdedCoreKeepsItsFastPathButIsNotSpunOn(t *testing.T) {
	e, err := New(0)
	require.NoError(t, err)
	defer e.Close()
	e.Lock()
	defer e.Unlock()
	e.policy.procs = math.MaxInt // whatever other engines there are
	source := new(chore)
	entry := &Entry{Source: source}
	e.Add(entry)
	defer e.Remove(entry)

	e.policy.yielded(contendedYield)
	require.Equal(t, 1, e.SpinLimit(100))
	assert.Same(t, source, e.SoleSource())

	for range quickYieldsToClear {
		e.policy.yielded(contendedYield / 2)
	}
	assert.Equal(t, 100, e.SpinLimit(100))
}
