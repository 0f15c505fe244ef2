package selftest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"
)

// A player is a side of a trial, as the check sees it.
type player struct {
	input   io.WriteCloser
	answers chan answer   // has room for both; the last is always an outcome
	gone    chan struct{} // closed when the side has ended
	kill    func()
}

// newPlayer hears a side's output. Once that has ended, wait says how the side did.
func newPlayer(input io.WriteCloser, output io.Reader, wait func() string, kill func()) *player {
	p := &player{input: input, answers: make(chan answer, 2), gone: make(chan struct{}), kill: kill}
	go func() {
		defer close(p.gone)
		finished := p.hear(output)
		if end := wait(); !finished {
			p.answers <- answer{Outcome: outcome{Status: Failed, Detail: "the process that tried it ended without a result: " + end}}
		}
	}()
	return p
}

// hear passes on answers, and reports whether an outcome came.
func (p *player) hear(output io.Reader) (finished bool) {
	dec := json.NewDecoder(output)
	for range cap(p.answers) {
		var a answer
		if dec.Decode(&a) != nil {
			return false
		}
		if p.answers <- a; a.Address == nil {
			return true
		}
	}
	return false
}

func startProcess(command []string) (*player, error) {
	cmd := exec.Command(command[0], command[1:]...)
	var complaints strings.Builder
	cmd.Stderr, cmd.WaitDelay = &complaints, grace
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		input.Close()
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	wait := func() string {
		_ = cmd.Wait() // the state says it all
		if first, _, _ := strings.Cut(strings.TrimSpace(complaints.String()), "\n"); first != "" {
			return fmt.Sprintf("%.500s (%v)", first, cmd.ProcessState)
		}
		return cmd.ProcessState.String()
	}
	return newPlayer(input, output, wait, func() { _ = cmd.Process.Kill() }), nil
}

// startGoroutine is for the lane that does not leave a process.
func startGoroutine(ctx context.Context) *player {
	orders, input := io.Pipe()
	output, answers := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- Play(ctx, orders, answers)
		_, _ = orders.Close(), answers.Close() // closing a pipe never fails
	}()
	return newPlayer(input, output, func() string { return fmt.Sprint(<-ended) }, func() {})
}

// tell ignores a side that has ended, whose answers say so.
func (p *player) tell(message any) { _ = json.NewEncoder(p.input).Encode(message) }

// dismiss ends the side. It gives up on a process that even a kill does not end, as
// inside a driver that hangs.
func (p *player) dismiss() {
	p.input.Close()
	for range 2 {
		select {
		case <-p.gone:
			return
		case <-time.After(grace):
			p.kill()
		}
	}
}
