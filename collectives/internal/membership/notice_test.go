package membership

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives/internal/agree"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/test/golden"
	"github.com/tagwire/tagwire/worker"
)

func TestGoldenNotice(t *testing.T) {
	body := golden.Vectors(t, "job.hex")["notice"]
	cause := fault.As(endpoint.ErrPeerFailed, fault.Newf(endpoint.ErrAborted, "why"))
	want := Notice{Kind: KindBroken, Context: 7, Member: 3, Call: 9}.withError(cause)
	assert.Equal(t, body, want.Marshal())
	got, ok := Parse(body)
	require.True(t, ok)
	assert.Equal(t, want, got)

	assert.Equal(t, []Kind{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13}, []Kind{
		KindFailed, KindBroken, KindQuery, KindNotBegun, KindAbsent, KindLeave, KindLeaveAck,
		KindFirstUse, KindShrink, KindAbstain, KindTypeName, KindUnreachable, KindExiting,
	})
}

func TestLongTextIsCutToFit(t *testing.T) {
	assert.Len(t, Notice{Kind: KindBroken, Text: strings.Repeat("x", 5000)}.Marshal(), worker.MaxNotice)
}

func TestLongestMessageOfAnAgreementTravelsInParts(t *testing.T) {
	gone := agree.SetOf(7, 4095, MaxMembers-1)
	sent := agree.Message{Step: agree.Report, View: gone, Proposal: agree.Proposal{Ballot: 4, Value: agree.Value{Gone: gone, Context: 9}}}
	s := newTranscript(t, 0, 2)
	for _, part := range (&Group{Context: 5}).shrinkNotices(sent) {
		require.Empty(t, s.agreements.early)
		require.LessOrEqual(t, len(part.Marshal()), worker.MaxNotice)
		n, _ := Parse(part.Marshal())
		s.Receive(1, n)
	}
	require.Len(t, s.agreements.early, 1)
	got, ok := agree.Parse([]byte(s.agreements.early[0].notice.Text), MaxMembers)
	assert.True(t, ok && got == sent)
}

func TestEndlessPartsAreNotKept(t *testing.T) {
	s := newTranscript(t, 0, 2)
	part := Notice{Kind: KindShrink, Flags: moreParts, Text: strings.Repeat("x", 1000)}
	for range 1000 {
		s.Receive(1, part)
	}
	assert.InDelta(t, agree.MaxLen(MaxMembers), len(s.agreements.partial[1]), 1000)
}
