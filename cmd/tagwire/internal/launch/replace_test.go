package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
)

// The role recover takes a folder, in which it counts the lives of each rank, and then deaths of the
// form RANK/LIFE/WHEN. A life is 0 for a rank's first process. It dies "before" Init, "after" it,
// or "shrunk", while the others call Restore.
func init() {
	roles["recover"] = func(rank int, args []string) int {
		life := 0
		for os.Mkdir(filepath.Join(args[0], fmt.Sprint(rank, "-", life)), 0o700) != nil {
			life++
		}
		err := recoverRank(func(when string) {
			if slices.Contains(args[1:], fmt.Sprintf("%d/%d/%s", rank, life, when)) {
				os.Exit(10 + rank)
			}
		})
		if err != nil {
			fmt.Println("error:", err)
			return 1
		}
		return 0
	}
}

func recoverRank(mayDie func(when string)) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeLeft)
	defer cancel()
	mayDie("before")
	c, err := collectives.Init(ctx)
	if err != nil {
		return err
	}
	size, newcomer := c.Size(), c.IsNewcomer()
	_ = c.Barrier(ctx) // so that no rank is still in Init when one dies; the next call repeats a failure
	mayDie("after")
	for attempts := 0; ; {
		// Two, so that every rank has seen any death before one of them finishes.
		err := errors.Join(c.Barrier(ctx), c.Barrier(ctx))
		switch {
		case errors.Is(err, endpoint.ErrPeerFailed):
			shrunk, err := c.Shrink(ctx)
			if err != nil {
				return err
			}
			c.Abort(nil)
			c = shrunk
			mayDie("shrunk")
		case err != nil:
			return err
		case c.Size() == size || attempts == 3:
			fmt.Printf("rank %s is %d of %d, newcomer %t\n", os.Getenv("TAGWIRE_RANK"), c.Rank(), c.Size(), newcomer)
			return c.Close(ctx)
		default:
			attempts++
			restored, err := c.Restore(ctx)
			if err != nil {
				fmt.Println(err)
				continue
			}
			c.Abort(nil)
			c = restored
			_ = c.Barrier(ctx) // as after Init
		}
	}
}

func recoveringJob(t *testing.T, replace int, deaths ...string) Job {
	job := roleJob(3, append([]string{"recover", t.TempDir()}, deaths...)...)
	job.Replace = replace
	return job
}

func TestAJobWhoseRanksAreReplacedSucceeds(t *testing.T) {
	for name, deaths := range map[string][]string{
		"rank 0":                           {"0/0/after"},
		"two at once":                      {"0/0/after", "2/0/after"},
		"a replacement that never joins":   {"1/0/after", "1/1/before"},
		"a replacement that has joined":    {"1/0/after", "1/1/after"},
		"a survivor while the others wait": {"1/0/after", "2/0/shrunk"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, start := range []func(plan, stdio) (processSet, error){startProcesses, startPlain} {
				status, output := runJobOn(t, recoveringJob(t, 2, deaths...), start)
				assert.Zero(t, status, output)
				assert.Equal(t, len(deaths), strings.Count(output, "; starting a replacement\n"), output)
				for rank := range 3 {
					replaced := slices.ContainsFunc(deaths, func(death string) bool { return strings.HasPrefix(death, strconv.Itoa(rank)) })
					assert.Contains(t, output, fmt.Sprintf("rank %d is %[1]d of 3, newcomer %t\n", rank, replaced))
				}
			}
		})
	}
}

// In the role impatient, rank 0 outlives ranks 1 and 2. It gives up on Restore until a call has
// lacked only rank 2, and then makes a folder, for which that rank's replacement is waiting.
func init() {
	roles["impatient"] = func(rank int, args []string) int {
		ctx, cancel := context.WithTimeout(context.Background(), timeLeft)
		defer cancel()
		gate := filepath.Join(args[0], "gate")
		if rank == 2 && os.Mkdir(filepath.Join(args[0], "first life"), 0o700) != nil {
			for _, err := os.Stat(gate); err != nil; _, err = os.Stat(gate) {
				time.Sleep(time.Millisecond)
			}
		}
		c, err := collectives.Init(ctx)
		if err == nil && !c.IsNewcomer() {
			_ = c.Barrier(ctx) // the others may be gone before rank 0 has left it
			if rank != 0 {
				return 1
			}
			c, err = restoreImpatiently(ctx, c, gate)
		}
		if err == nil {
			err = c.Close(ctx)
		}
		if err != nil {
			fmt.Println("error:", err)
			return 1
		}
		return 0
	}
}

func restoreImpatiently(ctx context.Context, c *collectives.Comm, gate string) (*collectives.Comm, error) {
	alone, err := c.Shrink(ctx)
	for limit := 50 * time.Millisecond; err == nil && ctx.Err() == nil; limit *= 2 {
		limited, cancel := context.WithTimeout(ctx, limit)
		_, failure := alone.Restore(limited)
		cancel()
		if strings.Contains(fmt.Sprint(failure), "waiting for rank 2 to join") {
			err = os.Mkdir(gate, 0o700)
			break
		}
	}
	if err != nil {
		return nil, err
	}
	return alone.Restore(ctx)
}

func TestAReplacementOutlastsARestoreThatFails(t *testing.T) {
	t.Parallel()
	job := roleJob(3, "impatient", t.TempDir())
	job.Replace = 2
	status, output := runJob(t, job)
	assert.Zero(t, status, output)
}

func TestADeathBeyondTheLimitCountsAgainstTheJob(t *testing.T) {
	job := recoveringJob(t, 1, "1/0/after", "1/1/before")
	job.KeepGoing, job.JSON = true, true
	status, output := runJob(t, job)
	assert.Equal(t, 11, status, output)
	assert.Equal(t, 1, strings.Count(output, `"replaced":true`), output)
	assert.Contains(t, output, "rank 1 exited with status 11, so the job takes no more replacements")
	assert.Contains(t, output, "rank 2 is 1 of 2")
}

func TestRestoreSaysWhenTheLauncherReplacesNobody(t *testing.T) {
	job := recoveringJob(t, 0, "1/0/after")
	job.KeepGoing = true
	status, output := runJob(t, job)
	assert.Equal(t, 11, status, output)
	assert.Contains(t, output, `run the job with "tagwire run --replace N"`)
	assert.Contains(t, output, "rank 2 is 1 of 2")
}

func TestNoRankIsReplacedWithoutAJobToJoin(t *testing.T) {
	status, output := runJob(t, recoveringJob(t, 9, "1/0/before"))
	assert.Equal(t, 11, status, output)
	assert.NotContains(t, output, "replacement")

	status, output = runJob(t, recoveringJob(t, 9, "0/0/after", "1/0/after", "2/0/after"))
	assert.Contains(t, []int{10, 11, 12}, status, output)
	assert.NotContains(t, output, "newcomer", "the replacements have begun the job anew")
}

func TestReplaceIsChecked(t *testing.T) {
	job := recoveringJob(t, -1)
	assert.ErrorContains(t, job.check(), "from 0 to")
	job.Replace, job.Debug.Ranks = 1, []int{0}
	assert.ErrorContains(t, job.check(), "leave out --replace or --debug")
}
