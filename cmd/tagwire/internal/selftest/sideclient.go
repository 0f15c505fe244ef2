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

// A sideClient is the check's handle on one side of a trial.
type sideClient struct {
	input   io.WriteCloser
	answers chan answer   // has room for both; the last is always an outcome
	gone    chan struct{} // closed when the side has ended
	kill    func()
}

// newSideClient starts reading a side's output. When that ends it calls wait, which describes
// how the side exited.
func newSideClient(input io.WriteCloser, output io.Reader, wait func() string, kill func()) *sideClient {
	p := &sideClient{input: input, answers: make(chan answer, 2), gone: make(chan struct{}), kill: kill}
	go func() {
		defer close(p.gone)
		finished := p.readAnswers(output)
		if end := wait(); !finished {
			p.answers <- answer{Outcome: outcome{Status: Failed, Detail: "the process that tried it ended without a result: " + end}}
		}
	}()
	return p
}

// readAnswers forwards the side's answers, and reports whether an outcome came.
func (p *sideClient) readAnswers(output io.Reader) (finished bool) {
	dec := json.NewDecoder(output)
	for range cap(p.answers) {
		var a answer
		if dec.Decode(&a) != nil {
			return false
		}
		p.answers <- a
		if a.Address == nil {
			return true
		}
	}
	return false
}

func startProcess(command []string) (*sideClient, error) {
	cmd := exec.Command(command[0], command[1:]...)
	var stderr strings.Builder
	cmd.Stderr, cmd.WaitDelay = &stderr, grace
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
		if first, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n"); first != "" {
			return fmt.Sprintf("%.500s (%v)", first, cmd.ProcessState)
		}
		return cmd.ProcessState.String()
	}
	return newSideClient(input, output, wait, func() { _ = cmd.Process.Kill() }), nil
}

// startGoroutine runs a side in this process, for the self lane.
func startGoroutine(ctx context.Context) *sideClient {
	requests, input := io.Pipe()
	output, answers := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- RunSide(ctx, requests, answers)
		_, _ = requests.Close(), answers.Close() // closing a pipe never fails
	}()
	return newSideClient(input, output, func() string { return fmt.Sprint(<-ended) }, func() {})
}

// send sends the side a message. It ignores errors, since a side that has ended reports that
// in its answers.
func (p *sideClient) send(message any) { _ = json.NewEncoder(p.input).Encode(message) }

// stop ends the side. It gives up on a process that survives being killed, as one inside a
// hung driver does.
func (p *sideClient) stop() {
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
