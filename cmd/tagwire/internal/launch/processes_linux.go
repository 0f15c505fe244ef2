package launch

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
)

// reaperName is the process name of the reaper, which messages call the job's guardian.
//
// The launcher and the reaper talk in gob. The reaper's standard input carries a plan and then
// commands; the end of that input means that the launcher has died. Its standard output carries
// a startReport and then exits. Its further descriptors are each rank's standard output, each
// rank's standard error, and rank 0's standard input.
const reaperName = "tagwire-guardian"

// A startReport says whether all ranks have started.
type startReport struct {
	Status  int // of the Error; 0 if there was none
	Message string
}

// A reaperCommand has the reaper send a signal, or if that is 0, start a rank again.
type reaperCommand struct {
	Signal syscall.Signal
	Rank   int
}

// A reaperClient is the launcher's side of the reaper.
type reaperClient struct {
	reaper   *exec.Cmd
	commands *gob.Encoder
	ended    chan exit
}

func startProcesses(p plan, files stdio) (processSet, error) {
	if files.in == nil {
		null, err := os.Open(os.DevNull)
		if err != nil {
			return nil, err
		}
		defer null.Close()
		files.in = null
	}
	reaper := &exec.Cmd{
		Path:       "/proc/self/exe",
		Args:       []string{reaperName},
		Env:        append(os.Environ(), "GOMAXPROCS=1"), // its loader may need LD_LIBRARY_PATH, say
		Stderr:     os.Stderr,
		ExtraFiles: slices.Concat(files.out, files.err, []*os.File{files.in}),
		// In its own process group it survives signals that are sent to the launcher's group.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	commands, reports, err := startPiped(reaper)
	if err != nil {
		return nil, fmt.Errorf("cannot start the job's guardian process: %w", err)
	}
	c := &reaperClient{reaper: reaper, commands: gob.NewEncoder(commands), ended: make(chan exit, p.Ranks+p.Replace)}
	decoder := gob.NewDecoder(reports)

	var report startReport
	err = c.commands.Encode(p)
	if err == nil {
		err = decoder.Decode(&report)
	}
	if err != nil || report.Status != 0 {
		commands.Close()
		if lost := c.wait(); lost != nil {
			return nil, lost
		}
		if err != nil {
			return nil, fmt.Errorf("no answer from the job's guardian process: %w", err)
		}
		return nil, &Error{Status: report.Status, Err: errors.New(report.Message)}
	}
	go c.receive(decoder)
	return c, nil
}

func startPiped(cmd *exec.Cmd) (stdin io.WriteCloser, stdout io.Reader, err error) {
	stdin, err = cmd.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	stdout, err = cmd.StdoutPipe()
	if err != nil {
		stdin.Close()
		return nil, nil, err
	}
	return stdin, stdout, cmd.Start()
}

func (c *reaperClient) receive(reports *gob.Decoder) {
	defer close(c.ended)
	for {
		var e exit
		if reports.Decode(&e) != nil {
			return
		}
		c.ended <- e
	}
}

func (c *reaperClient) exits() <-chan exit { return c.ended }

func (c *reaperClient) signal(sig syscall.Signal) {
	_ = c.commands.Encode(reaperCommand{Signal: sig}) // fails once the reaper is gone, which exits shows
}

func (c *reaperClient) restart(rank int) {
	_ = c.commands.Encode(reaperCommand{Rank: rank}) // as in signal
}

func (c *reaperClient) wait() error {
	if err := c.reaper.Wait(); err != nil {
		return fmt.Errorf("the job's guardian process ended, and the ranks with it: %w", err)
	}
	return nil
}
