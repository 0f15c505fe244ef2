package progress

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/testenv"
)

func parkAll(e *Engine, n int) (all []*Waiter) {
	for range n {
		w := e.NewWaiter(1)
		e.beginPark(w, false)
		all = append(all, w)
	}
	return all
}

func TestEachWokenWaiterWakesTheNext(t *testing.T) {
	var e Engine
	all := parkAll(&e, 3)
	for _, w := range all {
		e.Notify(w, false)
	}
	assert.Empty(t, all[1].wake)
	e.endPark(all[1]) // its context has ended
	assert.Empty(t, all[2].wake)
	assert.False(t, e.becomePoller(e.NewWaiter(1)))

	require.Len(t, all[0].wake, 1)
	e.endPark(all[0])
	require.Len(t, all[2].wake, 1)
	e.endPark(all[2])
	assert.True(t, e.becomePoller(e.NewWaiter(1)))
}

func TestWaitersThatResumeSlowlyAreAllWoken(t *testing.T) {
	var e Engine
	all := parkAll(&e, 16)
	for _, w := range all {
		e.Notify(w, false)
	}
	for _, w := range all[:4] {
		time.Sleep(4 * slowResume)
		e.endPark(w)
	}
	for _, w := range all[4:] {
		assert.Len(t, w.wake, 1)
	}
}

func TestABriefParkEndsWithItsContext(t *testing.T) {
	for name, busy := range map[string]bool{"on an idle engine": false, "while the background goroutine spins": true} {
		t.Run(name, func(t *testing.T) {
			e, err := New(time.Hour)
			require.NoError(t, err)
			defer e.Close()
			e.Lock()
			defer e.Unlock()
			entry := &Entry{Source: &chore{pending: busy}}
			e.Add(entry)
			defer e.Remove(entry)

			w := e.NewWaiter(1)
			stuck := time.AfterFunc(testenv.Patience, w.signal)
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			e.park(ctx, w, true)
			assert.True(t, stuck.Stop())
		})
	}
}

func TestOperationsAreHandedOffOnlyWhileCallersLeaveThem(t *testing.T) {
	e := Engine{kicks: make(chan struct{}, 1)}
	handedOff := func() bool {
		e.OperationStarted(0)
		kicked := len(e.kicks) > 0
		if kicked {
			<-e.kicks
		}
		return kicked
	}
	assert.False(t, handedOff())

	e.noteAbsence()
	time.Sleep(2 * longAbsence)
	e.attend()
	for range earlyHandOffs {
		assert.True(t, handedOff())
		e.attend()
	}
	assert.False(t, handedOff())
}

func TestATickPollsThoughWokenGoroutinesHaveYetToRun(t *testing.T) {
	e, err := New(0)
	require.NoError(t, err)
	defer e.Close()
	e.Lock()
	defer e.Unlock()
	source := &sleeper{armed: true}
	polls := 0
	source.Source, source.polled = source, func() { polls++ }
	e.Add(&source.Entry)
	defer e.Remove(&source.Entry)

	w := parkAll(e, 1)[0]
	e.Notify(w, false)
	e.serve(true, false)
	assert.Positive(t, polls)
	e.endPark(w)
}
