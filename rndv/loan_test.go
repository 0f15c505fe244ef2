package rndv

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTailWaitsForEveryLoan(t *testing.T) {
	const size, piece = 300, 200
	s := NewSender(size, false)
	require.NoError(t, s.OnGrant(Grant{To: size}))
	for _, want := range []Step{{LendPiece, 0, 200}, {LendPiece, 200, 56}} {
		require.Equal(t, want, s.Loan(s.Next(piece)))
		s.Did(want)
	}
	assert.ErrorContains(t, s.OnRelease(0), "256 are on loan")
	assert.ErrorContains(t, s.OnRelease(257), "256 are on loan")
	for _, got := range []int{200, 56} {
		require.Equal(t, Wait, s.Next(piece).Action)
		require.NoError(t, s.OnRelease(got))
	}
	assert.Error(t, s.OnRelease(1))

	tail := s.Next(piece)
	require.Equal(t, Step{SendPiece, 256, 44}, tail)
	assert.Zero(t, s.Loan(tail).Len)
	s.Did(tail)
	assert.Equal(t, Done, s.Next(piece).Action)
}

func TestCopiedPieceStopsAtTheTailDuringALoan(t *testing.T) {
	s := NewSender(256, false)
	require.NoError(t, s.OnGrant(Grant{To: 256}))
	s.Did(s.Loan(s.Next(64)))
	assert.Equal(t, Step{SendPiece, 64, 128}, s.Next(256))
}

func TestNoLoanWhereReleaseMeansARead(t *testing.T) {
	s := NewSender(1000, true)
	require.NoError(t, s.OnGrant(Grant{From: 100, To: 1000}))
	assert.Zero(t, s.Loan(s.Next(200)).Len)
}
