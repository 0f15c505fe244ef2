package worker_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

func TestEndpointsOutliveAShortageOfDescriptors(t *testing.T) {
	t.Parallel()
	processLanes(t, func(t *testing.T, lane string) {
		message := pattern(1, 1<<20)
		s := pair(t, lane, func(s *side) {
			third := testenv.Hear[worker.Address](s.Pipe)
			release := useUpDescriptors(s, 64)
			_, err := s.Worker.Connect(s.Context(), third)
			assert.ErrorContains(s, err, "64")
			assert.ErrorContains(s, err, "ulimit -n")
			s.Send(1, message)

			release()
			_, err = s.Worker.Connect(s.Context(), third)
			assert.NoError(s, err)
			s.Reach("connected")
		})
		s.Tell(workertest.New(t, lane).Address())
		got := make([]byte, len(message))
		_, err := s.Worker.Recv(s.Context(), got, tagmatch.Tag(1))
		require.NoError(t, err)
		assert.Equal(t, message, got)
		s.Await("connected")
	})
}

// useUpDescriptors lowers the process's limit, and opens files until it is reached.
func useUpDescriptors(tb testing.TB, limit uint64) (release func()) {
	require.NoError(tb, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: limit, Max: limit}))
	var files []*os.File
	for {
		f, err := os.Open(os.DevNull)
		if err != nil {
			require.ErrorIs(tb, err, unix.EMFILE)
			break
		}
		files = append(files, f)
	}
	return func() {
		for _, f := range files {
			f.Close()
		}
	}
}
