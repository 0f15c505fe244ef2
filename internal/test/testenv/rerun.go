package testenv

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Rerun runs the calling test or benchmark again in a new process, whose environment is
// this one's with the given NAME=value pairs, and takes on its result. It is for a test
// that needs a process to itself. Unlike a role, that process can start roles.
func Rerun(tb testing.TB, env ...string) {
	tb.Helper()
	binary, err := os.Executable()
	require.NoError(tb, err)
	cmd := exec.Command(binary, rerunArguments(tb)...)
	cmd.Env = append(childEnvironment(), env...)
	cmd.WaitDelay = outputTimeout
	dieWithParent(cmd)

	runtime.LockOSThread() // the parent whose death ends the child is this thread
	defer runtime.UnlockOSThread()
	raw, err := cmd.CombinedOutput()
	// The indent keeps go test from taking the child's results for this process's.
	output := "| " + strings.ReplaceAll(strings.TrimSpace(string(raw)), "\n", "\n| ")
	_, benchmark := tb.(*testing.B)
	switch {
	case err != nil:
		tb.Fatalf("in its own process: %v\n%s", err, output)
	case strings.Contains(output, "--- SKIP: "+tb.Name()+" ("):
		tb.Skipf("\n%s", output)
	case benchmark:
		for line := range strings.Lines(string(raw)) {
			if strings.HasPrefix(line, tb.Name()) && strings.Contains(line, "\t") {
				fmt.Print(line)
			}
		}
		tb.SkipNow()
	case !strings.Contains(output, "--- PASS: "+tb.Name()+" ("):
		tb.Fatalf("its own process did not run it:\n%s", output)
	default:
		tb.Logf("\n%s", output)
	}
}

// rerunArguments select tb, and those of its subtests that this process was asked for.
func rerunArguments(tb testing.TB) []string {
	selector := "test.run"
	args := arguments(tb)
	pattern := len(args) - 1
	switch tb := tb.(type) {
	case *testing.B:
		selector = "test.bench"
		args = append(args, "-test.benchtime="+flag.Lookup("test.benchtime").Value.String())
	case *testing.T:
		// A child that hangs prints its stacks before this process gives up on it.
		if deadline, ok := tb.Deadline(); ok {
			args = append(args, fmt.Sprint("-test.timeout=", max(time.Until(deadline)*9/10, time.Second)))
		}
	}
	asked := strings.Split(flag.Lookup(selector).Value.String(), "/")
	if depth := strings.Count(tb.Name(), "/") + 1; len(asked) > depth {
		args[pattern] += "/" + strings.Join(asked[depth:], "/")
	}
	return append(args, "-test.v")
}
