package progress

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/testenv"
)

// This holds the real engine to what the model shows of its own copy of the steps.
func TestTasksRunThoughNobodyPolls(t *testing.T) {
	e, err := New(0)
	require.NoError(t, err)
	defer e.Close()
	require.Eventually(t, func() bool {
		e.Lock()
		defer e.Unlock()
		return e.asleep
	}, testenv.Patience, time.Millisecond)

	done := make(chan struct{})
	var post func(left int)
	post = func(left int) {
		if left == 0 {
			close(done)
			return
		}
		e.Lock()
		defer e.Unlock()
		e.Post(Func(func() { post(left - 1) }))
	}
	post(100)
	select {
	case <-done:
	case <-time.After(testenv.Patience):
		t.Fatal("a task was stranded")
	}
}
