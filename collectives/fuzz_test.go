package collectives

import (
	"context"
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives/internal/agree"
	"github.com/tagwire/tagwire/worker"
)

// FuzzParsers checks the parsers that no exported function leads straight to.
func FuzzParsers(f *testing.F) {
	w, err := worker.New()
	require.NoError(f, err)
	address, err := w.Address().MarshalBinary()
	require.NoError(f, err)
	require.NoError(f, w.Close(f.Context()))

	f.Add(place{host: 1, cores: 2, memory: true}.card(address))
	f.Add(notice{kind: broke, class: 5, comm: 1, rank: 2, call: 3, text: "why"}.marshal())
	f.Add(notice{kind: abstain, class: mayBeAlive}.marshal())
	for step := agree.Enter; step <= agree.Decide; step++ {
		m := agree.Message{Step: step, View: agree.SetOf(2), Proposal: agree.Proposal{Ballot: 2, Value: agree.Value{Gone: agree.SetOf(2), Context: 7}}}
		f.Add(notice{kind: shrink, text: string(m.Marshal())}.marshal())
	}
	f.Add(notice{kind: shrink, text: string(agree.Message{Step: agree.Enter, View: agree.SetOf(1, 2)}.Marshal())}.marshal())
	f.Add([]byte("ring; allreduce = auto, bcast:binomial"))
	f.Fuzz(func(t *testing.T, input []byte) {
		if m, err := parseCard(input); err == nil {
			again, err := parseCard(m.place.card(m.address))
			require.NoError(t, err)
			require.Equal(t, m, again)
		}

		if n, ok := parseNotice(input); ok {
			require.True(t, n.kind == shrink || utf8.ValidString(n.err().Error()), "only a shrink notice holds other than text")
			again, _ := parseNotice(n.marshal())
			require.Equal(t, n, again)
			require.Equal(t, input[:noticeFixed], n.marshal()[:noticeFixed])
			if n.kind == shrink || n.kind == abstain {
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
			require.True(t, strings.HasPrefix(s.String(), s.kind().String()), s)
			require.NotContains(t, s.String()+s.algorithm().String(), "PANIC") // which is how fmt reports one
		}
	})
}

// checkHeardInShrink has rank 0 of three hear a notice from rank 1, in two parts,
// while it waits in Shrink. Only a sound decision that includes it may give a result.
func checkHeardInShrink(t *testing.T, n notice) {
	comms, err := Local(t.Context(), 3, WithLanes("self"))
	require.NoError(t, err)
	for _, c := range comms {
		defer c.Abort(nil)
	}
	c := comms[0]
	a, err := c.beginShrink()
	require.NoError(t, err)

	half := len(n.text) / 2
	parts := []notice{{kind: n.kind, class: moreParts, text: n.text[:half]}, {kind: n.kind, text: n.text[half:]}}
	from, err := c.Endpoint(1)
	require.NoError(t, err)
	for _, part := range parts {
		c.job.onNotice(from, part.marshal())
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	a.await(ended)

	m, ok := agree.Parse([]byte(n.text), 3)
	value := m.Proposal.Value
	if n.kind != shrink || !ok || m.Step != agree.Decide || m.View.Has(1) || value.Gone.Has(0) || value.Context < 1 || value.Context > maxContext {
		require.Error(t, a.err)
		return
	}
	require.NoError(t, a.err)
	defer a.shrunk.Abort(nil)
	require.Equal(t, value.Gone.Others(3), a.shrunk.members)
}
