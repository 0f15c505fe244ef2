package core

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

type flushed struct{}

func (flushed) Flush() bool { return true }

func TestTopUpsWidenTheWindowOnAFlusher(t *testing.T) {
	sess := looped(t)
	useUp := func() {
		for range 8 {
			sess.worker.budget.refund(sess.credit.given)
			sess.credit.given = 0
			sess.topUp()
		}
	}
	first := sess.credit.window
	useUp()
	assert.Equal(t, first, sess.credit.window)

	sess.primary.Flusher = flushed{}
	useUp()
	assert.Equal(t, quietWindow, sess.credit.given)
}
