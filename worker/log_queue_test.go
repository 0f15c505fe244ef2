package worker

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLogQueueIsBoundedAndInOrder(t *testing.T) {
	r, w := io.Pipe() // the handler blocks until this is read
	logger, q := queueLogs(slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: slog.LevelDebug})))
	logger.Info("first")
	_, err := r.Read(make([]byte, 1))
	require.NoError(t, err)
	for i := range maxLogRecords {
		logger.Debug("detail", "n", i)
	}
	logger.With("lane", "x").WithGroup("g").Warn("trouble", "n", 1)

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	q.flush(ended) // it must not wait for the blocked handler

	drained := q.drained
	go func() {
		<-drained
		assert.NoError(t, w.Close())
	}()
	text, err := io.ReadAll(r)
	require.NoError(t, err)
	const kept = maxLogRecords / 2
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")[1:]
	require.Len(t, lines, kept+2)
	for i, line := range lines[:kept] {
		require.True(t, strings.HasSuffix(line, fmt.Sprintf("msg=detail n=%d", i)), line)
	}
	assert.Contains(t, lines[kept], fmt.Sprintf(`too slow" count=%d`, maxLogRecords-kept))
	assert.Contains(t, lines[kept+1], "msg=trouble lane=x g.n=1")
}
