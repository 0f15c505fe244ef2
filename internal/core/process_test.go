//go:build !race

package core

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/progress"
	"github.com/tagwire/tagwire/rndv"
)

// A slowFlusher needs a number of calls to finish.
type slowFlusher struct{ callsLeft int }

func (f *slowFlusher) Flush() bool {
	f.callsLeft--
	return f.callsLeft <= 0
}

// A link that has finished a flush gives no signal, so the session must not wait for one.
func TestSessionDoesNotWaitForRoomThatItHasSeen(t *testing.T) {
	engine, err := progress.New(0)
	require.NoError(t, err)
	defer engine.Close()
	engine.Lock()
	defer engine.Unlock()
	for _, calls := range []int{2, 3} { // the last is in Session.process, or after it
		p := newPair(engine, setup{protocol: rndv.Pieces, room: 4})
		sess, link := p.sender.session, &slowFlusher{calls}
		sess.primary.Flusher, sess.held = link, true
		sess.BeginClose()
		if link.callsLeft > 0 {
			sess.flush()
		}
		require.False(t, sess.closing.sentBye)
		assert.True(t, sess.work && !sess.blocked, "after %d calls of Flush", calls)
		for _, e := range p.ends() {
			e.session.Discard(errCut)
		}
	}
}

// A gatheringLink holds every frame until Flush.
type gatheringLink struct{}

func (gatheringLink) Flush() bool { return true }

func TestASendThatALinkIsOnlyGatheringSucceedsThoughCancelled(t *testing.T) {
	sess := looped(t)
	sess.primary.Flusher = gatheringLink{}
	op := sess.worker.Plain().StartSend(sess, &Send{})
	require.True(t, op.Handle().Pending())
	sess.out.unflushed.first().Cancel(context.Canceled)
	_, err := op.Collect()
	assert.NoError(t, err)
}
