package collectives

import (
	"context"
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives/internal/agree"
	"github.com/tagwire/tagwire/collectives/internal/membership"
	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/worker"
)

// Flags of notices.
const moreParts, mayBeAlive = 1, 1 << 4

// FuzzParsers checks the parsers that no exported function leads straight to.
func FuzzParsers(f *testing.F) {
	w, err := worker.New()
	require.NoError(f, err)
	address, err := w.Address().MarshalBinary()
	require.NoError(f, err)
	require.NoError(f, w.Close(f.Context()))

	f.Add(place{host: 1, cores: 2, memory: true}.payload(address))
	f.Add(membership.Notice{Kind: membership.KindBroken, Flags: 5, Context: 1, Member: 2, Call: 3, Text: "why"}.Marshal())
	f.Add(membership.Notice{Kind: membership.KindAbstain, Flags: mayBeAlive}.Marshal())
	for step := agree.Enter; step <= agree.Decide; step++ {
		m := agree.Message{Step: step, View: agree.SetOf(2), Proposal: agree.Proposal{Ballot: 2, Value: agree.Value{Gone: agree.SetOf(2), Context: 7}}}
		f.Add(membership.Notice{Kind: membership.KindShrink, Text: string(m.Marshal())}.Marshal())
	}
	f.Add(membership.Notice{Kind: membership.KindShrink, Text: string(agree.Message{Step: agree.Enter, View: agree.SetOf(1, 2)}.Marshal())}.Marshal())
	f.Add(append(membership.Notice{Kind: membership.KindBroken}.Marshal(), strings.Repeat("x", membership.MaxLen)...))
	f.Add([]byte("ring; allreduce = auto, bcast:binomial"))
	f.Fuzz(func(t *testing.T, input []byte) {
		if m, err := parsePayload(input); err == nil {
			again, err := parsePayload(m.place.payload(m.address))
			require.NoError(t, err)
			require.Equal(t, m, again)
		}

		if n, ok := membership.Parse(input); ok {
			require.True(t, n.Kind == membership.KindShrink || utf8.ValidString(n.Text), "only a shrink notice holds other than text")
			again, _ := membership.Parse(n.Marshal())
			require.Equal(t, n, again)
			require.Equal(t, input[:membership.HeaderLen], n.Marshal()[:membership.HeaderLen])
			if n.Kind == membership.KindShrink || n.Kind == membership.KindAbstain {
				checkHeardInShrink(t, n)
			}
		}

		if forced, err := parseChoice(string(input)); err == nil {
			again, err := parseChoice(forced.String())
			require.NoError(t, err)
			require.Equal(t, forced, again)
		} else {
			require.True(t, strings.Contains(err.Error(), "use one of") || strings.Contains(err.Error(), "it has"), err)
		}

		if len(input) >= 16 {
			s := signature{binary.LittleEndian.Uint32(input), binary.LittleEndian.Uint64(input[8:])}
			fence := s.kind() == schedule.Barrier && strings.HasPrefix(s.String(), "Fence(")
			require.True(t, fence || strings.HasPrefix(s.String(), s.kind().String()), s)
			require.NotContains(t, s.String()+s.algorithm().String(), "PANIC") // which is how fmt reports one
		}
	})
}

// checkHeardInShrink has rank 0 of three hear a notice from rank 1, in two parts,
// while it waits in Shrink. Only a sound decision that includes it may give a result.
func checkHeardInShrink(t *testing.T, n membership.Notice) {
	comms, err := Local(t.Context(), 3, WithLanes("self"))
	require.NoError(t, err)
	for _, c := range comms {
		defer c.Abort(nil)
	}
	c := comms[0]
	s, err := c.beginShrink()
	require.NoError(t, err)

	half := len(n.Text) / 2
	parts := []membership.Notice{{Kind: n.Kind, Flags: moreParts, Text: n.Text[:half]}, {Kind: n.Kind, Text: n.Text[half:]}}
	from, err := c.Endpoint(1)
	require.NoError(t, err)
	for _, part := range parts {
		c.job.whenStarted(func() { c.job.onNotice(from, part.Marshal()) })
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	c.awaitShrink(ended, s)

	m, ok := agree.Parse([]byte(n.Text), 3)
	value := m.Proposal.Value
	if n.Kind != membership.KindShrink || !ok || m.Step != agree.Decide || m.View.Has(1) || value.Gone.Has(0) || value.Context < 1 || value.Context > membership.MaxContext {
		require.Error(t, s.err)
		return
	}
	require.NoError(t, s.err)
	defer s.result.Abort(nil)
	require.Equal(t, value.Gone.Others(3), s.result.members)
}
