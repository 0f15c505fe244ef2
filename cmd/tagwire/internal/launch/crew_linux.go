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

// The launcher and its guardian talk in gob. On the guardian's standard input
// go a plan and then signals; the end of that input means that the launcher
// has died. On its standard output come a startReport and then exits. Its
// further descriptors are each rank's standard output, each rank's standard
// error, and rank 0's standard input.
const guardianName = "tagwire-guardian"

// A startReport says whether all ranks have started.
type startReport struct {
	Status  int // of the Error; 0 if there was none
	Message string
}

// guardedCrew is the launcher's side of a guardian.
type guardedCrew struct {
	guardian *exec.Cmd
	orders   *gob.Encoder
	ended    chan exit
}

func startCrew(p plan, files stdio) (crew, error) {
	if files.in == nil {
		null, err := os.Open(os.DevNull)
		if err != nil {
			return nil, err
		}
		defer null.Close()
		files.in = null
	}
	guardian := &exec.Cmd{
		Path:       "/proc/self/exe",
		Args:       []string{guardianName},
		Env:        append(os.Environ(), "GOMAXPROCS=1"), // its loader may need LD_LIBRARY_PATH, say
		Stderr:     os.Stderr,
		ExtraFiles: slices.Concat(files.out, files.err, []*os.File{files.in}),
		// In a group of its own it survives what is sent to the launcher's.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	orders, reports, err := startPiped(guardian)
	if err != nil {
		return nil, fmt.Errorf("cannot start the job's guardian process: %w", err)
	}
	c := &guardedCrew{guardian: guardian, orders: gob.NewEncoder(orders), ended: make(chan exit, p.Ranks)}
	decoder := gob.NewDecoder(reports)

	var report startReport
	if err = c.orders.Encode(p); err == nil {
		err = decoder.Decode(&report)
	}
	if err != nil || report.Status != 0 {
		orders.Close()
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
	if stdin, err = cmd.StdinPipe(); err != nil {
		return nil, nil, err
	}
	if stdout, err = cmd.StdoutPipe(); err != nil {
		stdin.Close()
		return nil, nil, err
	}
	return stdin, stdout, cmd.Start()
}

func (c *guardedCrew) receive(reports *gob.Decoder) {
	defer close(c.ended)
	for {
		var e exit
		if reports.Decode(&e) != nil {
			return
		}
		c.ended <- e
	}
}

func (c *guardedCrew) exits() <-chan exit { return c.ended }

func (c *guardedCrew) signal(sig syscall.Signal) {
	_ = c.orders.Encode(sig) // fails once the guardian is gone, which exits shows
}

func (c *guardedCrew) wait() error {
	if err := c.guardian.Wait(); err != nil {
		return fmt.Errorf("the job's guardian process ended, and the ranks with it: %w", err)
	}
	return nil
}
