package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/mem"
)

// plights are the ways in which a rank of the role "stuck" can go on after Init.
var plights = map[string]func(ctx context.Context, c *collectives.Comm) error{
	// ring has ranks 0 to 2 each receive first, on a communicator that numbers them backwards.
	"ring": func(ctx context.Context, c *collectives.Comm) error {
		ring, err := c.Split(ctx, c.Rank()/3, -c.Rank())
		if err != nil {
			return err
		}
		pid, err := pidOf(ctx, c, 3)
		if err != nil {
			return err
		}
		if c.Rank() == 3 {
			return errors.Join(ring.Close(ctx), c.Close(ctx))
		}
		for state(pid) != 0 {
			time.Sleep(time.Millisecond)
		}
		_, err = collectives.Recv(ctx, ring, make([]int32, 1), (ring.Rank()+1)%3, 7) // line: ring
		return err
	},
	"missing": func(ctx context.Context, c *collectives.Comm) error {
		if c.Rank() == 2 {
			time.Sleep(10 * timeLeft)
		}
		return c.Barrier(ctx) // line: missing
	},
	"crossed": func(ctx context.Context, c *collectives.Comm) error {
		if c.Rank() == 1 {
			_, err := collectives.Recv(ctx, c, make([]byte, 1), 0, 5) // line: crossed receive
			return err
		}
		c.ISend(mem.Of([]byte{1}), 1, 6)
		return c.Barrier(ctx) // line: crossed barrier
	},
	"astray": func(ctx context.Context, c *collectives.Comm) error {
		twin, err := c.Split(ctx, 0, 0)
		if err != nil {
			return err
		}
		if c.Rank() == 0 {
			_, err = twin.ISendSync(mem.Of([]byte{1}), 1, 3).Wait(ctx) // line: astray send
		} else {
			_, err = collectives.Recv(ctx, c, make([]byte, 1), 0, 3) // line: astray receive
		}
		return err
	},
	"shrink": func(ctx context.Context, c *collectives.Comm) (err error) {
		if c.Rank() == 1 {
			_, err = c.ISendSync(mem.Of([]byte{1}), 0, 4).Wait(ctx) // line: send
		} else {
			_, err = c.Shrink(ctx) // line: shrink
		}
		return err
	},
	"stopped": func(ctx context.Context, c *collectives.Comm) error {
		pid, err := pidOf(ctx, c, 1)
		if err != nil {
			return err
		}
		if c.Rank() == 1 {
			_ = unix.Kill(pid, unix.SIGSTOP)
			time.Sleep(10 * timeLeft)
		}
		for state(pid) != 'T' {
			time.Sleep(time.Millisecond)
		}
		_, err = collectives.Recv(ctx, c, make([]byte, 1), 1, 0) // line: stopped
		return err
	},
	"growing": func(ctx context.Context, c *collectives.Comm) error {
		id, err := collectives.NewUniqueID(ctx, collectives.WithOneHost())
		if err != nil {
			return err
		}
		_, err = c.Grow(ctx, id, 2) // line: grow
		return err
	},
	// restored leaves rank 0 with three communicators of two jobs, and then crosses it with a replacement.
	"restored": func(ctx context.Context, c *collectives.Comm) error {
		if c.IsNewcomer() {
			_, err := collectives.Recv(ctx, c, make([]byte, 1), 0, 5) // line: restored receive
			return err
		}
		_ = c.Barrier(ctx) // rank 1 may be gone before rank 0 has left it
		if c.Rank() == 1 {
			return errors.New("rank 1 fails")
		}
		shrunk, err := c.Shrink(ctx)
		if err != nil {
			return err
		}
		restored, err := shrunk.Restore(ctx)
		if err != nil {
			return err
		}
		return restored.Barrier(ctx) // line: restored barrier
	},
	// healthy keeps every rank waiting, but never for long, and leaves nothing behind.
	"healthy": func(ctx context.Context, c *collectives.Comm) error {
		for range 70 {
			if c.Rank() == 0 {
				time.Sleep(10 * time.Millisecond)
			}
			if err := c.Barrier(ctx); err != nil {
				return err
			}
		}
		return errors.Join(c.Close(ctx), goleak.Find())
	},
}

func pidOf(ctx context.Context, c *collectives.Comm, rank int) (int, error) {
	pid := []int{os.Getpid()}
	err := collectives.Broadcast(ctx, c, pid, rank)
	return pid[0], err
}

func exitStatus(err error) int {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func init() {
	roles["stuck"] = func(rank int, args []string) int {
		if args[0] == "late" && rank == 1 {
			time.Sleep(10 * timeLeft)
		}
		c, err := collectives.Init(context.Background()) // line: init
		if err != nil {
			return exitStatus(err)
		}
		return exitStatus(plights[args[0]](context.Background(), c))
	}
}

var ages = regexp.MustCompile(`waiting [0-9.]+m?s`)

// whileStuck runs a job for as long as read takes.
func whileStuck(t *testing.T, job Job, read func(out transcript)) {
	t.Parallel()
	r, w, err := os.Pipe()
	require.NoError(t, err)
	out := newTranscript(t, r)
	job.Stdout, job.Stderr, job.ReportAfter = w, w, minReportAfter
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		defer w.Close()
		done <- Run(ctx, job)
	}()
	defer func() {
		cancel()
		assert.ErrorIs(t, <-done, context.Canceled, "a report must not end the job")
	}()
	read(out)
}

// awaitReport runs a job until it gives the report that is wanted. On a slow machine
// an earlier one may catch the ranks starting.
func awaitReport(t *testing.T, plight string, ranks int, want ...string) {
	awaitReportOf(t, roleJob(ranks, "stuck", plight), want...)
}

func awaitReportOf(t *testing.T, job Job, want ...string) {
	whileStuck(t, job, func(out transcript) {
		wanted := "an operation has waited 500ms; who waits for whom:\n  " + strings.Join(want, "\n  ") + "\n"
		for got := ""; !strings.HasSuffix(got, wanted); {
			line := out.line()
			t.Log(line)
			got += ages.ReplaceAllString(strings.TrimPrefix(line, notePrefix), "waiting T") + "\n"
		}
	})
}

func TestReportAsJSON(t *testing.T) {
	on := func(mark string) string {
		return `"communicator":"world","location":"` + strings.TrimPrefix(at(t, mark), " at ") + `",`
	}
	want := `{"tagwire":"report","deadlock":true,"cycles":[[0,1]],"ranks":[` +
		`{"rank":0,"state":"waiting","waits":[{"operation":"Barrier (collective number 1)",` + on("crossed barrier") +
		`"awaited":true,"ranks":[1],"not_begun_by":[1]}]},` +
		`{"rank":1,"state":"waiting","waits":[{"operation":"a receive with tag 5",` + on("crossed receive") + `"awaited":true,"ranks":[0],` +
		`"detail":"that rank has sent tag 6, which nothing has matched"}]}]}`
	job, age := roleJob(2, "stuck", "crossed"), regexp.MustCompile(`"age_ns":[1-9][0-9]*,`)
	job.JSON = true
	whileStuck(t, job, func(out transcript) {
		for line := ""; age.ReplaceAllString(line, "") != want; {
			line = out.line()
			t.Log(line)
		}
	})
}

func TestKilledRankAsJSON(t *testing.T) {
	const killed = `"status":137,"rank":0,"signal":"SIGKILL","error":"rank 0 was killed by SIGKILL"}`
	_, out := runJob(t, Job{Program: "sh", Args: []string{"-c", "kill -KILL $$"}, Ranks: 1, JSON: true})
	assert.Equal(t, []string{`{"tagwire":"failure",` + killed, `{"tagwire":"end",` + killed}, lines(out))
}

func TestReportOfAWaitForNewcomers(t *testing.T) {
	awaitReport(t, "growing", 1, "rank 0: waiting T in Grow"+at(t, "grow"))
}

func TestReportOfADeadlockWithAReplacement(t *testing.T) {
	job := roleJob(2, "stuck", "restored")
	job.Replace = 1
	awaitReportOf(t, job,
		"deadlock: 2 ranks wait in a cycle: 0 -> 1 -> 0",
		`rank 0: waiting T for rank 1 in Barrier (collective number 3) on "world"`+at(t, "restored barrier")+"; not begun by rank 1",
		`rank 1: waiting T for rank 0 in a receive with tag 5 on "world"`+at(t, "restored receive"))
}

func TestReportOfADeadlock(t *testing.T) {
	awaitReport(t, "ring", 4,
		"deadlock: 3 ranks wait in a cycle: 0 -> 2 -> 1 -> 0",
		`rank 0: waiting T for rank 2 in a receive with tag 7 on "world/1"`+at(t, "ring"),
		`rank 1: waiting T for rank 0 in a receive with tag 7 on "world/1"`+at(t, "ring"),
		`rank 2: waiting T for rank 1 in a receive with tag 7 on "world/1"`+at(t, "ring"),
		"rank 3: exited with status 0")
}

func TestReportOfARankMissingFromACollective(t *testing.T) {
	awaitReport(t, "missing", 4,
		`ranks 0-1, 3: waiting T for rank 2 in Barrier (collective number 1) on "world"`+at(t, "missing")+"; not begun by rank 2",
		"rank 2: waiting for nothing, so busy or blocked outside tagwire")
}

func TestReportOfAWrongTag(t *testing.T) {
	awaitReport(t, "crossed", 2,
		"deadlock: 2 ranks wait in a cycle: 0 -> 1 -> 0",
		`rank 0: waiting T for rank 1 in Barrier (collective number 1) on "world"`+at(t, "crossed barrier")+"; not begun by rank 1",
		`rank 1: waiting T for rank 0 in a receive with tag 5 on "world"`+at(t, "crossed receive")+"; that rank has sent tag 6, which nothing has matched")
}

func TestReportOfAWrongCommunicator(t *testing.T) {
	awaitReport(t, "astray", 2,
		"deadlock: 2 ranks wait in a cycle: 0 -> 1 -> 0",
		`rank 0: waiting T for rank 1 in a send with tag 3 on "world/1"`+at(t, "astray send"),
		`rank 1: waiting T for rank 0 in a receive with tag 3 on "world"`+at(t, "astray receive")+"; that rank has sent that tag on another communicator")
}

func TestReportOfAShrink(t *testing.T) {
	awaitReport(t, "shrink", 2,
		"deadlock: 2 ranks wait in a cycle: 0 -> 1 -> 0",
		`rank 0: waiting T for rank 1 in Shrink on "world"`+at(t, "shrink")+"; not begun by rank 1",
		`rank 1: waiting T for rank 0 in a send with tag 4 on "world"`+at(t, "send"))
}

func TestReportOfAStoppedRank(t *testing.T) {
	awaitReport(t, "stopped", 2,
		`rank 0: waiting T for rank 1 in a receive with tag 0 on "world"`+at(t, "stopped"),
		"rank 1: no answer in 2s, so stopped or starved of CPU")
}

func TestReportOfARankThatNeverJoins(t *testing.T) {
	awaitReport(t, "late", 3, "ranks 0, 2: waiting T in Init"+at(t, "init"), "rank 1: no call of Init yet")
}

func TestAskingDisturbsNoHealthyJob(t *testing.T) {
	t.Parallel()
	job := roleJob(3, "stuck", "healthy")
	job.ReportAfter = minReportAfter
	status, out := runJob(t, job)
	assert.Zero(t, status, out)
	assert.NotContains(t, out, "deadlock")
}
