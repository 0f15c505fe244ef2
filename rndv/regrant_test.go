package rndv

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// One sender serves every range in turn, as it does the gaps of a message. The pieces arrive last first.
func TestARegrantMovesExactlyItsRange(t *testing.T) {
	const size, limit = 7, 2
	s := NewSender(size, true)
	for to := 1; to <= size; to++ {
		for from := range to {
			require.NoError(t, s.Regrant(from, to))
			r := ResumeReceiver(from, to)
			require.Error(t, r.Accepts(from-1, 1))
			require.Error(t, r.Accepts(to, 1))
			require.Error(t, r.OnFinish(0))

			var pieces []Step
			for step := s.Next(limit); step.Action != Done; step = s.Next(limit) {
				require.Equal(t, SendPiece, step.Action)
				s.Did(step)
				pieces = append([]Step{step}, pieces...)
			}
			for _, p := range pieces {
				require.Equal(t, Wait, r.Next(limit).Action)
				require.NoError(t, r.Accepts(p.Offset, p.Len))
				r.OnPiece(p.Offset, p.Len)
			}
			require.Equal(t, Done, r.Next(limit).Action)
		}
	}
}

func TestAResumedTransferHasNoKeysToWaitFor(t *testing.T) {
	s, r := NewSender(8, true), ResumeReceiver(2, 6)
	require.NoError(t, s.Regrant(2, 6))
	require.Error(t, s.OnGrant(Grant{To: 8}))
	require.Error(t, s.OnRelease(0))
	assert.False(t, s.OnStop())
	assert.False(t, r.Stop())
}

func TestAResumedReceiverFindsOverlaps(t *testing.T) {
	r := ResumeReceiver(2, 6)
	r.OnPiece(2, 2)
	require.ErrorIs(t, r.Accepts(3, 2), errOverlap)
}

func TestABadRegrantChangesNothing(t *testing.T) {
	granted := NewSender(8, false)
	require.NoError(t, granted.OnGrant(Grant{To: 8}))
	for name, c := range map[string]struct {
		sender   Sender
		from, to int
	}{
		"empty": {NewSender(8, false), 4, 4}, "negative": {NewSender(8, false), -1, 4},
		"past the end": {NewSender(8, false), 4, 9}, "too soon": {granted, 0, 4},
	} {
		s := c.sender
		require.Error(t, s.Regrant(c.from, c.to), name)
		assert.Equal(t, c.sender, s, name)
	}
}
