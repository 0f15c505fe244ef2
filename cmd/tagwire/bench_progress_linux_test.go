package main

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/testenv"
)

// onTerminal runs a command line on a new terminal. It returns all that was sent to
// it, and what is left on its screen.
func onTerminal(t *testing.T, kind string, args ...string) (sent, screen string) {
	t.Setenv("TERM", kind)
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	display, tty, err := pty.Open()
	if err != nil {
		testenv.Skip(t, "no pseudo-terminals: %v", err)
	}
	defer display.Close()
	go func() {
		execute(args, tty, tty)
		tty.Close()
	}()
	all, _ := io.ReadAll(display) // the end of a terminal is an error
	require.NotEmpty(t, all)

	for line := range strings.SplitSeq(string(all), "\n") {
		var row []rune
		for pass := range strings.SplitSeq(line, "\r") {
			over := []rune(pass)
			row = append(over, row[min(len(over), len(row)):]...)
		}
		screen += strings.TrimRight(string(row), " ") + "\n"
	}
	return string(all), strings.TrimSuffix(screen, "\n")
}

func TestProgressShowsOnATerminalAndLeavesNoTrace(t *testing.T) {
	sent, screen := onTerminal(t, "xterm", "bench", "lat", "--sizes", "8,1k")
	assert.Regexp(t, `(?s)measuring 8 B +0%[^\n]*\(0/2\).*\n.*measuring 1 KiB +50%[^\n]*\(1/2\)`, sent)
	assert.Regexp(t, `^# lat: [^\n]*memory\n +size +us\n +8 B +[\d.]+\n +1 KiB +[\d.]+\n$`, screen)
}

func TestProgressMakesWayForAnError(t *testing.T) {
	sent, screen := onTerminal(t, "xterm", "bench", "lat", "--cpuprofile", filepath.Join(t.TempDir(), "missing", "cpu"))
	assert.Contains(t, sent, "measuring")
	assert.Regexp(t, `^(tagwire: [^\n]*\n)+$`, screen)
}

func TestNoProgressWhereItWouldBeInTheWay(t *testing.T) {
	for kind, flag := range map[string]string{"xterm": "--json", "dumb": "--json=false"} {
		sent, screen := onTerminal(t, kind, "bench", "lat", "--sizes", "8", flag)
		assert.Contains(t, screen, "lat")
		assert.Equal(t, screen, strings.ReplaceAll(sent, "\r\n", "\n"))
	}
}
