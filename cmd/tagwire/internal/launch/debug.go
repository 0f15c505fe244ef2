package launch

import (
	"debug/buildinfo"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Debug says which ranks run under Delve. The zero value debugs none.
//
// Each of those ranks is a headless "dlv exec", which holds the program at its start until a
// client connects, and ends it when the client leaves. So the rank's exit is that of Delve.
type Debug struct {
	Ranks []int
	// Listen leaves the user to connect a client to each rank, on loopback. Otherwise there
	// is one rank, and the launcher runs Delve's own client on the job's standard files.
	Listen bool
	// Port is that of the first of Ranks, and the others take those that follow. With 0, each
	// takes a free one.
	Port int
}

func (d Debug) on() bool { return len(d.Ranks) > 0 }

func (d Debug) usesTerminal() bool { return d.on() && !d.Listen }

func (d Debug) check(size int) error {
	for i, rank := range d.Ranks {
		if rank < 0 || rank >= size {
			return fmt.Errorf("cannot debug rank %d: a job of %d has ranks 0 to %d", rank, size, size-1)
		}
		if slices.Contains(d.Ranks[:i], rank) {
			return fmt.Errorf("--debug names rank %d twice", rank)
		}
	}
	switch {
	case d.Listen && !d.on():
		return errors.New("--debug-port needs --debug, which says which ranks to debug")
	case !d.Listen && len(d.Ranks) > 1:
		return errors.New("only one debugger can have the terminal: to debug several ranks, add --debug-port")
	case d.Port < 0 || d.Port > math.MaxUint16:
		return fmt.Errorf("--debug-port must be from 0 to %d, not %d", math.MaxUint16, d.Port)
	case d.Port+len(d.Ranks)-1 > math.MaxUint16:
		return fmt.Errorf("%d ranks need a port each, and too few follow %d", len(d.Ranks), d.Port)
	}
	return nil
}

// A debugPlan says how to start the ranks that run under Delve.
type debugPlan struct {
	Debug
	Delve   string // the path of its executable
	Scratch string // a temporary directory that only this user can enter
}

// planDebug finds Delve, if the job needs it. The caller must remove the plan.
func planDebug(job Job) (debugPlan, error) {
	if !job.Debug.on() {
		return debugPlan{}, nil
	}
	if strings.TrimSuffix(filepath.Base(job.Program), ".exe") == "go" {
		return debugPlan{}, errorf(StatusUsage, `--debug would debug the go command itself: leave out "go run", and give the package as the program`)
	}
	delve, err := exec.LookPath("dlv")
	if err != nil {
		return debugPlan{}, errorf(StatusNotFound, "--debug needs Delve, and dlv is not on PATH: go install github.com/go-delve/delve/cmd/dlv@latest")
	}
	scratch, err := os.MkdirTemp("", "tagwire-debug-")
	if err != nil {
		return debugPlan{}, fmt.Errorf("cannot make a directory for the debugger: %w", err)
	}
	return debugPlan{job.Debug, delve, scratch}, nil
}

func (d debugPlan) remove() {
	if d.Scratch != "" {
		_ = os.RemoveAll(d.Scratch) // the job's result matters more than a stray file
	}
}

// accept fails if the job is to be debugged and Delve cannot debug its program.
func (d debugPlan) accept(prog program) error {
	if !d.on() {
		return nil
	}
	if _, err := buildinfo.ReadFile(prog.Path); err != nil {
		return errorf(StatusUsage, "cannot debug %s: it is not a Go program. To use another debugger, set TAGWIRE_DEBUGGER=on", prog.Name)
	}
	return nil
}

// wrap makes the command of a rank run under Delve, if the rank is to be debugged.
func (d debugPlan) wrap(rank int, cmd *exec.Cmd) {
	i := slices.Index(d.Ranks, rank)
	if i < 0 {
		return
	}
	address := d.socket()
	if d.Listen {
		port := d.Port
		if port != 0 {
			port += i
		}
		address = net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
	}
	target := cmd.Path
	if !filepath.IsAbs(target) {
		target = "." + string(filepath.Separator) + target // so that it cannot be read as a flag
	}
	delve := []string{"dlv", "exec", "--headless", "--listen=" + address, "--log-dest=" + d.logFile(rank), target, "--"}
	cmd.Path, cmd.Args = d.Delve, append(delve, cmd.Args[1:]...)
}

// socket is where Delve listens for the launcher's own client.
func (d debugPlan) socket() string { return "unix:" + filepath.Join(d.Scratch, "socket") }

// logFile is where a rank's Delve says that it listens, which it would otherwise print.
func (d debugPlan) logFile(rank int) string {
	return filepath.Join(d.Scratch, strconv.Itoa(rank)+".log")
}

// listeningAt returns the address at which a rank's Delve listens, or "" if it does not yet.
func (d debugPlan) listeningAt(rank int) string {
	log, _ := os.ReadFile(d.logFile(rank)) // Delve may not have made it yet
	_, rest, _ := strings.Cut(string(log), "listening at: ")
	address, _, complete := strings.Cut(rest, "\n")
	if !complete {
		return ""
	}
	return address
}
