package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// commandTimeout bounds every program that is started.
const commandTimeout = 5 * time.Minute

// command prepares a program that leaves no rank behind when ctx ends.
func command(ctx context.Context, env []string, words ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Env = append(os.Environ(), env...)
	cmd.WaitDelay = time.Second
	killAsGroup(cmd)
	return cmd
}

// output runs a program and returns what it printed.
func output(ctx context.Context, env []string, words ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := command(ctx, env, words...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		printed := strings.Join(strings.Fields(stdout.String()+" "+stderr.String()), " ")
		return "", fmt.Errorf("%s: %w: %s", filepath.Base(words[0]), err, printed[max(0, len(printed)-300):])
	}
	return stdout.String(), nil
}

// A process is a command with the additions to its environment.
type process struct{ env, words []string }

// outputOfPair runs two programs at once, and returns what the first printed. If one
// fails, the other is killed.
func outputOfPair(ctx context.Context, pair [2]process) (string, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var outputs [2]string
	var both sync.WaitGroup
	for i, p := range pair {
		both.Go(func() {
			out, err := output(ctx, p.env, p.words...)
			if err != nil {
				fail(err)
			}
			outputs[i] = out
		})
	}
	both.Wait()
	return outputs[0], context.Cause(ctx)
}
