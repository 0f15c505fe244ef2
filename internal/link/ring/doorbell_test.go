package ring

import (
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/tl"
)

func TestFrameRingsOnceAndOnlyWhenAsked(t *testing.T) {
	a, b := newPair()
	f := numbered(0, 8)
	require.True(t, a.send(f))
	assert.False(t, b.woken())
	assert.False(t, b.Arm(), "a frame is waiting")
	require.NoError(t, b.drain())

	require.True(t, a.send(f))
	assert.False(t, b.woken(), "Poll did not withdraw the request")
	require.NoError(t, b.drain())

	require.True(t, b.Arm())
	require.True(t, a.send(f))
	assert.True(t, b.woken())
	require.True(t, a.send(f))
	assert.False(t, b.woken())
}

func TestRoomIsSignalled(t *testing.T) {
	for _, length := range []int{8, testMaxBody} {
		t.Run(fmt.Sprint("refused then armed/", length), func(t *testing.T) {
			a, b := newPair()
			a.fill(length)
			require.True(t, a.Arm())
			require.NoError(t, b.drain())
			assert.True(t, a.woken())
		})
		t.Run(fmt.Sprint("armed then refused/", length), func(t *testing.T) {
			a, b := newPair()
			require.True(t, a.Arm())
			a.fill(length)
			assert.False(t, a.woken())
			require.NoError(t, b.drain())
			assert.True(t, a.woken())
		})
		t.Run(fmt.Sprint("room before Arm/", length), func(t *testing.T) {
			a, b := newPair()
			a.fill(length)
			require.NoError(t, b.drain())
			assert.False(t, a.Arm())
			assert.True(t, a.Arm(), "a caller that gave up on its frame cannot sleep")
		})
		t.Run(fmt.Sprint("room already used/", length), func(t *testing.T) {
			a, b := newPair()
			a.fill(length)
			require.NoError(t, b.drain())
			require.True(t, a.send(numbered(0, length)))
			require.False(t, a.Arm(), "the refused frame may have been another")
			require.NoError(t, a.drain())
			require.True(t, a.Arm())
			require.NoError(t, b.drain())
			assert.False(t, a.woken())
		})
	}
}

func TestShortFrameDoesNotHideARefusedLongOne(t *testing.T) {
	a, b := newPair()
	a.fill(testMaxBody)
	require.True(t, a.send(numbered(0, 8)))
	require.True(t, a.Arm())
	require.NoError(t, b.drain())
	assert.True(t, a.woken())
}

// await polls until done reports true, and sleeps whenever the port allows it.
func (s *side) await(done func() bool) error {
	for turn := 0; !done(); turn++ {
		progressed, err := s.Poll()
		if err != nil {
			return err
		}
		if progressed {
			continue
		}
		if turn%3 == 0 {
			runtime.Gosched() // lets the peer act between Poll and Arm, even on one core
		}
		if !s.Arm() {
			continue
		}
		select {
		case <-s.bell:
		case <-time.After(30 * time.Second):
			return errors.New("a wake-up was lost")
		}
	}
	return nil
}

// Neither side ever spins, and each round ends with a reply that nothing follows,
// so a single lost wake-up stops both for good.
func TestNoWakeUpIsLost(t *testing.T) {
	for name, c := range map[string]struct{ rounds, burst, length int }{
		"frames": {rounds: 50_000, burst: 1, length: 8},
		"slots":  {rounds: 300, burst: slotCount + 1, length: 8},
		"bulk":   {rounds: 10_000, burst: 5, length: testMaxBody},
	} {
		t.Run(name, func(t *testing.T) {
			play := func(s *side, lead int) error {
				var sent, received, disordered int
				s.deliver = func(h tl.Header, _ []byte) bool {
					if h.W0 != uint64(received) {
						disordered++
					}
					received++
					return true
				}
				body := make([]byte, c.length)
				err := s.await(func() bool {
					allowed := min(received/c.burst+lead, c.rounds) * c.burst
					for sent < allowed && s.Send(tl.Header{W0: uint64(sent)}, body) {
						sent++
					}
					return min(sent, received) == c.rounds*c.burst
				})
				assert.Zero(t, disordered)
				return err
			}
			a, b := newPair()
			result := make(chan error)
			go func() { result <- play(b, 0) }()
			assert.NoError(t, play(a, 1))
			assert.NoError(t, <-result)
		})
	}
}
