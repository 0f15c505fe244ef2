package tagmatch

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSelectors(t *testing.T) {
	ann, bob := PeerIDFrom(0xa), PeerIDFrom(0xb)
	messages := []struct {
		name   string
		source PeerID
		tag    uint64
	}{{"a7", ann, 7}, {"b7", bob, 7}, {"a23", ann, 0x17}, {"aMax", ann, allBits}}

	for _, c := range []struct {
		sel  Selector
		text string
		want []string
	}{
		{Selector{}, "any tag from any peer", []string{"a7", "b7", "a23", "aMax"}},
		{Any().From(bob), "any tag from peer 000000000000000b", []string{"b7"}},
		{Any().From(PeerID{}), "any tag from peer 0000000000000000", nil},
		{Tag(7), "tag 7 from any peer", []string{"a7", "b7"}},
		{Tag(7).From(bob).From(ann), "tag 7 from peer 000000000000000a", []string{"a7"}},
		{Masked(0xf7, 0xf), "tag 0x7 under mask 0xf from any peer", []string{"a7", "b7", "a23"}},
		{Masked(allBits, 1<<63), "tag 0x8000000000000000 under mask 0x8000000000000000 from any peer", []string{"aMax"}},
	} {
		var got []string
		for _, m := range messages {
			if c.sel.Matches(m.source, m.tag) {
				got = append(got, m.name)
			}
		}
		assert.Equal(t, c.want, got, c.text)
		assert.Equal(t, c.text, c.sel.String())
	}
}

func TestEquivalentSelectorsAreEqual(t *testing.T) {
	assert.Equal(t, Any(), Selector{})
	assert.Equal(t, Any(), Masked(7, 0))
	assert.Equal(t, Tag(7), Masked(7, allBits))
}

func TestSelectorSource(t *testing.T) {
	_, ok := Tag(1).Source()
	assert.False(t, ok)
	for _, want := range []PeerID{{}, PeerIDFrom(5)} {
		got, ok := Tag(1).From(want).Source()
		assert.True(t, ok)
		assert.Equal(t, want, got)
	}
}
