package testenv

import (
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A witness keeps the errors that would have failed its test.
type witness struct {
	testing.TB
	errors string
}

func (w *witness) Error(args ...any) { w.errors += fmt.Sprint(args...) }

func TestRoleSeesItsSubtest(t *testing.T) {
	for _, factor := range []int{2, 3} {
		t.Run(fmt.Sprintf("times (%d)", factor), func(t *testing.T) {
			role := NewRole(t, "multiplier", func(_ testing.TB, parent *Pipe) {
				parent.Tell(factor * Hear[int](parent))
				parent.Tell(os.Getpid())
				parent.Linger()
			})
			for _, p := range []*Process{role.Start(), role.Go()} {
				p.Tell(7)
				assert.Equal(t, 7*factor, Hear[int](p.Pipe))
				assert.Equal(t, p.process == nil, Hear[int](p.Pipe) == os.Getpid())
			}
		})
	}
}

func TestFailureOfARoleFailsItsTest(t *testing.T) {
	for name, c := range map[string]struct {
		play          func(tb testing.TB)
		error, output string
	}{
		"assertion": {func(tb testing.TB) { tb.Fatal("wrong value") }, "exit status 1", "wrong value"},
		"panic":     {func(testing.TB) { panic("out of luck") }, "exit status 2", "out of luck"},
		"skip":      {func(tb testing.TB) { tb.SkipNow() }, "before its function had returned", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := &witness{TB: t}
			p := NewRole(w, "loser", func(tb testing.TB, _ *Pipe) { c.play(tb) }).Start()
			<-p.Context().Done()
			assert.Contains(t, p.Wait(), c.output)
			assert.Contains(t, w.errors, c.error)
		})
	}
}

func processState(pid int) string {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return "gone"
	}
	var name, state string
	if _, err := fmt.Sscan(string(stat), &pid, &name, &state); err != nil || state == "Z" {
		return "gone"
	}
	return state
}

func TestStopAndContinue(t *testing.T) {
	p := NewRole(t, "sleeper", func(_ testing.TB, parent *Pipe) { parent.Meet("awake") }).Start()
	p.Stop()
	assert.Equal(t, "T", processState(p.Pid()))
	p.Continue()
	p.Meet("awake")
}

func TestStoppedChildDiesWithItsParent(t *testing.T) {
	inner := NewRole(t, "grandchild", func(_ testing.TB, parent *Pipe) { parent.Linger() })
	child := NewRole(t, "child", func(tb testing.TB, parent *Pipe) {
		tb.Setenv(roleVariable, "")
		grandchild := inner.Start()
		grandchild.Stop()
		parent.Tell(grandchild.Pid())
		parent.Linger()
	}).Start()
	pid := Hear[int](child.Pipe)
	require.Equal(t, "T", processState(pid))
	child.Kill()
	assert.Eventually(t, func() bool { return processState(pid) == "gone" }, Patience, time.Millisecond)
}

func TestAStoppedProcessOutlastsTheOthersInItsRole(t *testing.T) {
	role := NewRole(t, "rank", func(tb testing.TB, test *Pipe) {
		pid := Hear[int](test)
		test.Linger()
		assert.NoError(tb, syscall.Kill(pid, 0))
	})
	watcher, sleeper := role.Start(), role.Start()
	watcher.Tell(sleeper.Pid())
	sleeper.Stop()
}
