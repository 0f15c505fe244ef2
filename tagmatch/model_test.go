package tagmatch_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tagwire/tagwire/internal/matchmodel"
	"github.com/tagwire/tagwire/tagmatch"
)

func TestPostedAgainstModel(t *testing.T) { rapid.Check(t, matchmodel.Posted) }

func TestUnexpectedAgainstModel(t *testing.T) { rapid.Check(t, matchmodel.Unexpected) }

func TestTicketsOfOtherEntriesAreHarmless(t *testing.T) {
	var posted tagmatch.Posted[int]
	var unexpected tagmatch.Unexpected[int]
	stale := posted.Add(tagmatch.Any(), 1)
	foreign := unexpected.Add(tagmatch.PeerIDFrom(1), 0, 1)
	require.True(t, posted.Cancel(stale))
	posted.Add(tagmatch.Any(), 2) // reuses the entry

	assert.False(t, posted.Cancel(stale))
	assert.False(t, posted.Cancel(foreign))
	assert.False(t, posted.Cancel(tagmatch.Ticket[int]{}))
	assert.False(t, unexpected.Cancel(tagmatch.Ticket[int]{}))
	assert.Equal(t, 1, posted.Len())
	assert.Equal(t, 1, unexpected.Len())
}
