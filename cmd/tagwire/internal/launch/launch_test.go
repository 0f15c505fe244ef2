package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// forEachCrew runs a test on this system's processSet, and on the plain one.
func forEachCrew(t *testing.T, test func(t *testing.T, run func(Job) (int, string))) {
	t.Parallel()
	for name, start := range map[string]func(plan, stdio) (processSet, error){"native": startProcesses, "plain": startPlain} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, func(job Job) (int, string) { return runJobOn(t, job, start) })
		})
	}
}

func TestWhatRanksAreGiven(t *testing.T) {
	forEachCrew(t, func(t *testing.T, run func(Job) (int, string)) {
		args := []string{"-n", "", "a b", "$HOME;*", "\xff"}
		job := roleJob(3, append([]string{"describe"}, args...)...)
		job.Env = append(job.Env, "TAGWIRE_RANK=stale", "TAGWIRE_SIZE=0")
		input := filepath.Join(t.TempDir(), "input")
		require.NoError(t, os.WriteFile(input, []byte("hello"), 0o600))
		var err error
		job.Stdin, err = os.Open(input)
		require.NoError(t, err)
		defer job.Stdin.Close()

		status, out := run(job)
		assert.Zero(t, status)
		assert.ElementsMatch(t, []string{
			fmt.Sprintf(`0/3 local=0 id=true args=%q input="hello"`, args),
			fmt.Sprintf(`1/3 local=1 id=true args=%q input=""`, args),
			fmt.Sprintf(`2/3 local=2 id=true args=%q input=""`, args),
		}, lines(out))
	})
}

func TestLinesStayWholeAndApart(t *testing.T) {
	forEachCrew(t, func(t *testing.T, run func(Job) (int, string)) {
		job := roleJob(4, "chatter")
		job.Label = true
		var want []string
		for rank := range job.Ranks {
			for _, length := range chatterLengths {
				want = append(want, fmt.Sprintf("[%d] %s", rank, strings.Repeat(string(rune('a'+rank)), length)))
			}
			want = append(want, fmt.Sprintf("[%d] last", rank))
		}
		status, out := run(job)
		assert.Zero(t, status)
		got := lines(out)
		slices.Sort(got)
		slices.Sort(want)
		assert.True(t, slices.Equal(want, got), "got %.12q", got)
	})
}

func TestFirstFailureEndsTheJob(t *testing.T) {
	forEachCrew(t, func(t *testing.T, run func(Job) (int, string)) {
		status, out := run(roleJob(3, "fail"))
		assert.Equal(t, 3, status)
		assert.ElementsMatch(t, []string{"last words", "tagwire: rank 1 exited with status 3"}, lines(out))
	})
}

// writerFunc calls a function for each write.
type writerFunc func(p []byte) error

func (f writerFunc) Write(p []byte) (int, error) { return len(p), f(p) }

func TestCancellingKillsEvenStubbornRanks(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	job := roleJob(2, "listen")
	job.Stdout = writerFunc(func([]byte) error { cancel(); return nil })
	assert.ErrorIs(t, Run(ctx, job), context.Canceled)
}

func TestOutputThatCannotBeWrittenEndsTheJob(t *testing.T) {
	t.Parallel()
	full := errors.New("disk full")
	for _, role := range []string{"listen", "describe"} {
		job := roleJob(2, role)
		job.Stdout = writerFunc(func([]byte) error { return full })
		assert.ErrorIs(t, Run(t.Context(), job), full, role)
	}
}

func TestBadJobsStartNoRank(t *testing.T) {
	t.Parallel()
	for want, job := range map[string]Job{
		"no program":                  {Ranks: 1},
		"not 0":                       roleJob(0, "describe"),
		"not 1000000":                 roleJob(1e6, "describe"),
		`TAGWIRE_SPIN="soon"`:         {Program: self, Args: []string{"describe"}, Ranks: 2, Env: []string{"TAGWIRE_SPIN=soon"}},
		"did you mean TAGWIRE_LANES?": {Program: self, Args: []string{"describe"}, Ranks: 2, Env: []string{"TAGWIRE_LANE=tcp"}},
	} {
		status, out := runJob(t, job)
		assert.Equal(t, StatusUsage, status, want)
		assert.Contains(t, out, want)
		assert.Len(t, lines(out), 1)
	}
}

func TestShares(t *testing.T) {
	cores := []int{0, 4, 1, 5, 2}
	assert.Equal(t, [][]int{cores}, divideCores(cores, 1))
	assert.Equal(t, [][]int{{0, 4}, {1, 5, 2}}, divideCores(cores, 2))
	assert.Equal(t, [][]int{{0}, {4}, {1}, {5}, {2}}, divideCores(cores, 5))
	assert.Equal(t, [][]int{{0}, {4}, {0}}, divideCores(cores[:2], 3))
}
