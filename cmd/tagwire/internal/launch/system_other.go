//go:build !linux

package launch

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
)

var (
	startProcesses = startPlain
	passedOn       = endingSignals
	jobControl     []os.Signal
)

// quitRequestsReport is false because the terminal sends SIGQUIT to the ranks itself.
const quitRequestsReport = false

// controlJob has nothing to do: the terminal suspends the ranks itself.
func controlJob(processSet, syscall.Signal) bool { return false }

// relayInput has nothing to do: rank 0 may read the terminal itself.
func relayInput(stdin *os.File) (*os.File, func(), error) { return stdin, func() {}, nil }

// endWithLauncher has nothing to offer: only Linux has a parent-death signal.
func endWithLauncher() *syscall.SysProcAttr { return nil }

func allowedCores() ([]int, error) {
	return nil, fmt.Errorf("that works only on Linux, not on %s", runtime.GOOS)
}

func signalName(sig syscall.Signal) string { return fmt.Sprintf("signal %d (%v)", int(sig), sig) }
