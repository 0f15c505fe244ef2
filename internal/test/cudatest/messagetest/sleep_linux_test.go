package messagetest

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/cudatest"
	"github.com/tagwire/tagwire/internal/test/workertest"
)

func TestWaitingForAStreamUsesNoCore(t *testing.T) {
	const spell = 400 * time.Millisecond
	each(t, []way{direct}, func(t *testing.T, _ *cudatest.Machine, w way) {
		s := w.pair(t, func(s *side) { s.expect(1, workertest.Pattern(1, long)) })
		used := func() time.Duration {
			var u syscall.Rusage
			require.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &u))
			return time.Duration(u.Utime.Nano() + u.Stime.Nano())
		}
		b := s.load(workertest.Pattern(1, long))
		time.AfterFunc(spell, s.hold())
		before := used()
		s.Wait(b.send(1))
		assert.Less(t, used()-before, spell/4)
	})
}
