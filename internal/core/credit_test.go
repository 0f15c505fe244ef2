package core

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

type flushed struct{}

func (flushed) Flush() bool { return true }

func TestTopUpsWidenTheWindowWhereTheyAreDear(t *testing.T) {
	c := looped(t)
	useUp := func() {
		for range 8 {
			c.worker.budget.refund(c.credit.given)
			c.credit.given = 0
			c.topUp()
		}
	}
	first := c.credit.window
	useUp()
	assert.Equal(t, first, c.credit.window)

	c.primary.Flusher = flushed{}
	useUp()
	assert.Equal(t, quietWindow, c.credit.given)
}
