package bootstrap

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/net/handshake"
)

const (
	hostVariable = "TWTEST_BOOTSTRAP_HOST"
	hostedSize   = 64
)

func bulkyEntry(rank int) Entry {
	return Entry{Rank: rank, Size: hostedSize, Payload: make([]byte, maxPayload)}
}

// host is a process that runs the root, prints its ID, joins as rank 0 and
// exits the moment that Join returns.
func host() {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	root, err := NewRoot(ctx, "127.0.0.1:0", handshake.RandomKey(), nil)
	if err == nil {
		fmt.Println(FormatID(root.Info().Pack()))
		_, err = Join(ctx, root.Info(), bulkyEntry(0))
	}
	cancel()
	if err != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

func startHost(t *testing.T) (*exec.Cmd, RootInfo) {
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self)
	cmd.Env = append(os.Environ(), hostVariable+"=1", "GORACE=atexit_sleep_ms=0")
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })

	line, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	id, err := ParseID(line)
	require.NoError(t, err)
	info, err := Unpack(id)
	require.NoError(t, err)
	return cmd, info
}

func TestHostMayExitAtOnce(t *testing.T) {
	cmd, info := startHost(t)
	var joins []<-chan outcome
	for rank := 1; rank < hostedSize; rank++ {
		joins = append(joins, start(t.Context(), info, bulkyEntry(rank)))
	}
	for _, c := range joins {
		got := await(t, c)
		require.NoError(t, got.err)
		assert.Len(t, got.payloads, hostedSize)
	}
	assert.NoError(t, cmd.Wait())
}

func TestHostIsKilled(t *testing.T) {
	cmd, info := startHost(t)
	e := bulkyEntry(1)
	root, err := dial(t.Context(), info.Target(), e.Network)
	require.NoError(t, err)
	require.NoError(t, cmd.Process.Kill())
	_, err = joinThrough(t.Context(), root, info.Target(), e)
	assert.ErrorContains(t, err, "lost the job's root")
}
