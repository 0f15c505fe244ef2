package launch

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
)

func init() {
	debuggerTests["Ctrl-C halts only the debugged rank"] = interruptHaltsTheDebuggedRank
	// debugger runs three ranks of PROGRAM ARG..., with the last under Delve on the terminal.
	roles["debugger"] = func(_ int, args []string) int {
		return exitStatus(Run(context.Background(), Job{
			Ranks: 3, Program: args[0], Args: args[1:], Debug: Debug{Ranks: []int{2}},
			Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		}))
	}
}

func interruptHaltsTheDebuggedRank(t *testing.T, debuggee string) {
	env := append(delveEnv(t), "DEBUGGEE="+debuggee)
	keyboard, screen := onTerminal(t, `trap : INT; "$0" debugger "$DEBUGGEE" spin; echo "status $?"`, env...)
	screen.until("(dlv) ")
	fmt.Fprint(keyboard, "continue\n")
	screen.until("inspected rank 2")
	fmt.Fprint(keyboard, "\x03")
	screen.until("(dlv) ")
	fmt.Fprint(keyboard, "set main.spinning = false\ncontinue\n")
	screen.until("has exited with status 0")
	fmt.Fprint(keyboard, "quit\n")
	for line := ""; line != "status 0"; {
		line = screen.line()
		assert.NotContains(t, line, "SIGINT")
	}
}
