package tagmatch_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/tagmatch"
)

func TestWatchersTakeNoMessageAndAreRemovedLikeReceives(t *testing.T) {
	a, b := tagmatch.PeerIDFrom(1), tagmatch.PeerIDFrom(2)
	var q tagmatch.Posted[int]
	selectors := []tagmatch.Selector{tagmatch.Any(), tagmatch.Tag(7), tagmatch.Any().From(b), tagmatch.Tag(8), tagmatch.Tag(9)}
	entries := make([]tagmatch.Entry[int], len(selectors))
	for i, sel := range selectors {
		entries[i].Value = i
		q.Watch(&entries[i], sel)
	}
	assert.Equal(t, len(selectors), q.Len())
	_, matched := q.Match(a, 7)
	assert.False(t, matched)

	assert.Equal(t, []int{0, 1}, q.MatchWatchers(a, 7))
	assert.Equal(t, []int{2}, q.RemoveFrom(b))
	assert.True(t, q.Cancel(&entries[3]))
	assert.False(t, q.Cancel(&entries[3]))
	assert.Equal(t, []int{4}, q.RemoveFunc(func(tagmatch.Selector, int) bool { return true }))
	assert.Zero(t, q.Len())
}
