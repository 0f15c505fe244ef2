package collectives_test

import (
	"bytes"
	"errors"
	"io"
	"runtime/trace"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	exptrace "golang.org/x/exp/trace"

	"github.com/tagwire/tagwire/collectives"
)

// This test is not parallel, since a trace covers the whole process.
func TestCollectivesAppearInATrace(t *testing.T) {
	comms, ctx := local(t, 2)
	var recorded bytes.Buffer
	require.NoError(t, trace.Start(&recorded))
	ctx, step := trace.NewTask(ctx, "step")
	each(comms, func(c *collectives.Comm) {
		x := []int{1}
		for range 3 { // a repeated call takes a short cut
			assert.NoError(t, collectives.AllReduce(ctx, c, x, x, collectives.Sum))
		}
	})
	assert.NoError(t, collectives.WaitAll(ctx, comms[0].IBarrier(), comms[1].IBarrier()))
	comms[0].Abort(nil)
	_, err := comms[0].IBarrier().Wait(ctx)
	assert.Error(t, err)
	step.End()
	trace.Stop()

	r, err := exptrace.NewReader(&recorded)
	require.NoError(t, err)
	tasks, seen := map[exptrace.TaskID]string{}, map[string]int{}
	for {
		e, err := r.ReadEvent()
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		var name string
		switch e.Kind() {
		case exptrace.EventTaskBegin, exptrace.EventTaskEnd:
			name = e.Task().Type
			tasks[e.Task().ID] = name
		case exptrace.EventRegionBegin, exptrace.EventRegionEnd:
			name = e.Region().Type + " in " + tasks[e.Region().Task]
		}
		if strings.HasPrefix(name, "tagwire.") {
			seen[e.Kind().String()+" "+name]++
		}
	}
	assert.Equal(t, map[string]int{
		"RegionBegin tagwire.AllReduce in step": 6, "RegionEnd tagwire.AllReduce in step": 6,
		"TaskBegin tagwire.IBarrier": 3, "TaskEnd tagwire.IBarrier": 3,
	}, seen)
}
