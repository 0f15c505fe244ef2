package selftest

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/worker"
)

// TestMain lets this binary be a side that misbehaves.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "crash":
		fmt.Fprintln(os.Stderr, "the driver has crashed\nand here is its stack")
		os.Exit(3)
	case "hang":
		time.Sleep(testenv.Patience)
	default:
		m.Run()
	}
}

func TestSideThatCrashes(t *testing.T) {
	t.Parallel()
	o := Check{Command: []string{os.Args[0], "crash"}, Limit: testenv.Patience}.try(t.Context(), "tcp")
	assert.Equal(t, outcome{Status: Failed, Detail: "the process that tried it ended without a result: the driver has crashed (exit status 3)"}, o)
}

func TestSideThatHangs(t *testing.T) {
	t.Parallel()
	o := Check{Command: []string{os.Args[0], "hang"}, Limit: time.Millisecond}.try(t.Context(), "tcp")
	assert.Equal(t, outcome{Status: Failed, Detail: "the trial was still running after 1ms, and was ended"}, o)
}

func TestSideSaysWhatItWaitedFor(t *testing.T) {
	p := startGoroutine(t.Context())
	defer p.stop()
	p.send(request{Lane: "self", Side: 1, Limit: time.Millisecond})
	require.NotNil(t, (<-p.answers).Address)
	assert.Equal(t, outcome{Status: Failed, Detail: "no peer connected: the trial's 1ms are over"}, (<-p.answers).Outcome)
}

func TestWrongBytesAreFound(t *testing.T) {
	w, err := worker.New(worker.WithLanes("self"))
	require.NoError(t, err)
	ep, err := w.Connect(t.Context(), w.Address())
	require.NoError(t, err)
	// A side that hears itself gets what its peer would never send.
	assert.ErrorContains(t, exchange(t.Context(), w, ep, onHeap, 0, 4096), "a message of 4 KiB arrived damaged: byte 0 is")
	assert.NoError(t, w.Close(t.Context()))
}
