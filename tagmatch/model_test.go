package tagmatch_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tagwire/tagwire/internal/test/matchmodel"
	"github.com/tagwire/tagwire/tagmatch"
)

func TestPostedAgainstModel(t *testing.T) { rapid.Check(t, matchmodel.Posted) }

func TestUnexpectedAgainstModel(t *testing.T) { rapid.Check(t, matchmodel.Unexpected) }

func TestCancellingAnEntryThatIsInNoQueueIsHarmless(t *testing.T) {
	var posted tagmatch.Posted[int]
	var unexpected tagmatch.Unexpected[int]
	var gone, queued, unused tagmatch.Entry[int]
	posted.Add(&gone, tagmatch.Any())
	posted.Add(&queued, tagmatch.Tag(7))
	require.True(t, posted.Cancel(&gone))

	assert.False(t, posted.Cancel(&gone))
	assert.False(t, posted.Cancel(&unused))
	assert.False(t, unexpected.Cancel(&unused))
	assert.Equal(t, 1, posted.Len())
	assert.Equal(t, tagmatch.Tag(7), queued.Selector())
}
