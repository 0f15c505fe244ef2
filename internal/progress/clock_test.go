package progress

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestClockIsNotStaleAfterSleep(t *testing.T) {
	e, err := New(0)
	require.NoError(t, err)
	defer e.Close()
	require.Eventually(t, func() bool {
		e.Lock()
		defer e.Unlock()
		return e.asleep
	}, time.Minute, time.Millisecond)

	e.Lock()
	defer e.Unlock()
	before := now()
	assert.GreaterOrEqual(t, e.Now(), before, "asleep")
	e.wakeUp()
	e.setTimer(tick)
	assert.GreaterOrEqual(t, e.Now(), before, "just woken")
}
