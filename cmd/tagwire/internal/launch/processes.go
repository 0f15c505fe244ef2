package launch

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// A processSet is the running processes of a job.
type processSet interface {
	// exits delivers the end of each rank, earliest first, and is closed when
	// no process is left. It has room for every rank and replacement.
	exits() <-chan exit
	// signal sends sig to the processes that are left.
	signal(sig syscall.Signal)
	// restart starts a rank again, after its exit. If it cannot, another exit follows, or exits is closed.
	restart(rank int)
	// wait releases the set's resources once exits is closed. It fails if the set lost track
	// of its ranks.
	wait() error
}

// A plan says how to start the ranks.
type plan struct {
	Program program
	Args    []string
	Env     []string // later entries override earlier ones
	Ranks   int
	Replace int     // how many ranks may be started again
	Cores   [][]int // by rank; nil if ranks are not bound
	Debug   debugPlan
}

// removeFiles removes the temporary files, which replacements and a rank under Delve need until the job ends.
func (p plan) removeFiles() {
	p.Program.remove()
	p.Debug.remove()
}

// command returns the command that runs one rank.
func (p plan) command(rank int, files stdio) *exec.Cmd {
	r := strconv.Itoa(rank)
	cmd := &exec.Cmd{
		Path:   p.Program.Path,
		Args:   slices.Concat([]string{p.Program.Name}, p.Args),
		Env:    slices.Concat(p.Env, []string{"TAGWIRE_RANK=" + r, "TAGWIRE_LOCAL_RANK=" + r}),
		Stdout: files.out[rank],
		Stderr: files.err[rank],
	}
	if p.Cores != nil && len(p.Cores[rank]) == 1 && !setsMaxProcs(cmd.Environ()) {
		// On one core Go runs one goroutine at a time, and one that computes holds up the
		// others for 10 ms or more. With two threads, the kernel runs the one that wakes.
		cmd.Env = append(cmd.Env, "GOMAXPROCS=2")
	}
	if rank == 0 && files.in != nil {
		cmd.Stdin = files.in
	}
	p.Debug.wrap(rank, cmd)
	return cmd
}

// setsMaxProcs reports whether an environment without duplicates gives GOMAXPROCS a value.
func setsMaxProcs(env []string) bool {
	return slices.ContainsFunc(env, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return name == "GOMAXPROCS" && value != ""
	})
}

// stdio holds the ranks' standard files.
type stdio struct {
	in       *os.File   // rank 0's; may be nil
	out, err []*os.File // by rank
}

// closeOutputs closes this process's copies, so that the reader of each sees
// its end when the rank is done with it.
func (s stdio) closeOutputs() {
	for _, f := range slices.Concat(s.out, s.err) {
		f.Close()
	}
}

// An exit is the end of one rank.
type exit struct {
	Rank   int
	Code   int
	Signal syscall.Signal // that killed the rank, or 0
}

func newExit(rank int, ws syscall.WaitStatus) exit {
	if ws.Signaled() {
		return exit{Rank: rank, Signal: ws.Signal()}
	}
	return exit{Rank: rank, Code: ws.ExitStatus()}
}

// failedRestart stands for a replacement that could not be started, and says why on its standard error.
func failedRestart(rank int, files stdio, err error) exit {
	_, _ = files.err[rank].Write(noteText(err.Error())) // the status still shows the failure
	return exit{Rank: rank, Code: asError(err).Status}
}

// status is the exit status that a shell would give.
func (e exit) status() int {
	if e.Signal != 0 {
		return signalStatus(e.Signal)
	}
	return e.Code
}

// how completes a sentence that begins with the rank.
func (e exit) how() string {
	if e.Signal != 0 {
		return "was killed by " + signalName(e.Signal)
	}
	return fmt.Sprintf("exited with status %d", e.Code)
}

// divideCores gives each rank a run of neighbouring cores. If there are more ranks than cores,
// each gets one, round robin.
func divideCores(cores []int, ranks int) [][]int {
	all := make([][]int, ranks)
	for r := range all {
		if n := len(cores); ranks > n {
			all[r] = cores[r%n : r%n+1]
		} else {
			all[r] = cores[r*n/ranks : (r+1)*n/ranks]
		}
	}
	return all
}
