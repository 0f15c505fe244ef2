package resend

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/tl"
)

// The log wraps and grows many times, and is read back at each cut.
func TestFramesAreSentAgainAsTheyWere(t *testing.T) {
	const kept = 40 << 10
	random, s := rand.New(rand.NewPCG(1, 2)), New(Limits{Kept: kept, Unreported: 1})
	var bodies [][]byte
	confirmed := 0
	for range 20000 {
		switch body := bytes.Repeat([]byte{byte(len(bodies))}, random.IntN(1<<random.IntN(13))); random.IntN(12) {
		case 0, 1:
			confirmed += random.IntN(len(bodies) - confirmed + 1)
			require.NoError(t, s.OnAck(uint64(confirmed)))
		case 2:
			s.Cut()
			s.Did(s.Next())
			require.NoError(t, s.OnResume(uint64(confirmed)))
			for i := confirmed; i < len(bodies); i++ {
				step := s.Next()
				require.Equal(t, Step{Action: SendAgain, Header: tl.Header{W0: 1, W1: uint64(i), W2: 3}, Body: bodies[i]}, step)
				s.Did(step)
				if random.IntN(4) == 0 {
					confirmed = i + 1
					require.NoError(t, s.OnAck(uint64(confirmed)))
				}
			}
			require.True(t, s.Live())
		case 3:
			s.Shrink()
		default:
			if s.HasRoom(len(body)) {
				s.Sent(tl.Header{W0: 1, W1: uint64(len(bodies)), W2: 3}, body)
				bodies = append(bodies, body)
			}
		}
		require.LessOrEqual(t, len(s.log.buf), 2*kept)
	}
}

func TestImpossibleCountsAreRefused(t *testing.T) {
	s := New(Limits{Kept: 1000, Unreported: 1})
	s.Sent(tl.Header{}, nil)
	s.Sent(tl.Header{}, nil)
	require.NoError(t, s.OnAck(1))
	assert.ErrorContains(t, s.OnAck(0), "from 1 to 2")
	assert.ErrorContains(t, s.OnAck(3), "from 1 to 2")
	assert.ErrorContains(t, s.OnResume(1), "is the first")

	s.Cut()
	assert.ErrorContains(t, s.OnAck(1), "before the resume")
	assert.ErrorContains(t, s.OnResume(3), "from 1 to 2")
	require.NoError(t, s.OnResume(1))
	assert.ErrorContains(t, s.OnAck(2), "from 1 to 1", "that frame has not been sent again")
}

func TestRangesFindTheFirstGap(t *testing.T) {
	const size = 40
	random := rand.New(rand.NewPCG(3, 4))
	var r Ranges
	for range 500 {
		r.Clear()
		have := make([]bool, size)
		for slices.Contains(have, false) {
			from, to := r.FirstGap(size)
			require.Equal(t, slices.Index(have, false), from)
			require.Equal(t, from+slices.Index(append(have[from:size:size], true), true), to)

			start := random.IntN(size)
			end := min(start+1+random.IntN(5), size)
			r.Add(start, end)
			copy(have[start:end], slices.Repeat([]bool{true}, size))
		}
		from, to := r.FirstGap(size)
		require.Equal(t, from, to)
		require.Equal(t, 1, r.Len())
	}
}
