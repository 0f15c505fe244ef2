//go:build !linux

package testenv

import (
	"os"
	"os/exec"
	"testing"
)

func dieWithParent(*exec.Cmd) {}

func stop(tb testing.TB, _ *os.Process) {
	tb.Helper()
	Skip(tb, "stopping a process needs Linux")
}

func resume(testing.TB, *os.Process) {}

func quit(p *os.Process) { _ = p.Kill() } // it may have exited already
