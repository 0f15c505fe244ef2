package collectives

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives/internal/agree"
	"github.com/tagwire/tagwire/internal/wire"
)

func TestLongestMessageOfAnAgreementTravelsInParts(t *testing.T) {
	gone := agree.SetOf(7, 4095, maxSize-1)
	sent := agree.Message{Step: agree.Report, View: gone, Proposal: agree.Proposal{Ballot: 4, Value: agree.Value{Gone: gone, Context: 9}}}
	parts := new(Comm).parts(sent)
	var m member
	for i, part := range parts {
		require.LessOrEqual(t, len(part), wire.Notice.MaxBody())
		n, _ := parseNotice(part)
		body, whole := m.assemble(n, maxSize)
		require.Equal(t, i == len(parts)-1, whole)
		if whole {
			got, ok := agree.Parse(body, maxSize)
			assert.True(t, ok && got == sent)
		}
	}
}

func TestEndlessPartsAreNotKept(t *testing.T) {
	var m member
	part := notice{kind: shrink, class: moreParts, text: strings.Repeat("x", 1000)}
	for range 100 {
		m.assemble(part, 8)
	}
	assert.Len(t, m.partial, 1000)
}
