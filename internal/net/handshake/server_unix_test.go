//go:build unix

package handshake

import (
	"bytes"
	"log/slog"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLowDescriptorLimit(t *testing.T) {
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 64, Max: limit.Max}))
	defer func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()

	synctest.Test(t, func(t *testing.T) {
		const failures = 30
		l := newPipeListener()
		for range failures {
			l.errs <- os.NewSyscallError("accept", syscall.EMFILE)
		}
		var log bytes.Buffer
		s := Serve(l, testKey, acceptorHello, slog.New(slog.NewTextHandler(&log, nil)), greet)
		assert.Equal(t, 16, s.pending.capacity)

		time.Sleep(time.Second)
		assert.Less(t, failures-len(l.errs), 12, "tries in the first second")
		time.Sleep(time.Minute)
		requireServed(t, l.dial())
		s.Close()
		assert.Equal(t, 1, strings.Count(log.String(), "the descriptor limit is 64"), log.String())
	})
}
