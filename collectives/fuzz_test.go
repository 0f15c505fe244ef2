package collectives

import (
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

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
		}

		if forced, err := parseChoice(string(input)); err == nil {
			again, err := parseChoice(forced.String())
			require.NoError(t, err)
			require.Equal(t, forced, again)
		} else {
			require.True(t, strings.Contains(err.Error(), "use one of") || strings.Contains(err.Error(), "it has"), err)
		}

		if len(input) >= 16 {
			s := signature{High: binary.LittleEndian.Uint64(input), Low: binary.LittleEndian.Uint64(input[8:])}
			require.True(t, strings.HasPrefix(s.String(), s.kind().String()), s)
			require.NotContains(t, s.String()+s.algorithm().String(), "PANIC") // which is how fmt reports one
		}
	})
}
