//go:build unix

package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRunLeavesTheProgramsArgumentsAlone(t *testing.T) {
	status, stdout, stderr := tagwire("run", "--ranks=2", "--label", "--grace", "1 s",
		"sh", "-c", `printf "<%s>" "$@"; echo`, "sh", "-n", "3", "--", "--help", "$HOME *")
	assert.Zero(t, status)
	assert.Empty(t, stderr)
	assert.ElementsMatch(t, []string{"[0] <-n><3><--><--help><$HOME *>", "[1] <-n><3><--><--help><$HOME *>", ""}, strings.Split(stdout, "\n"))
}

func TestRunReportsAFailureOnce(t *testing.T) {
	status, stdout, stderr := tagwire("run", "-n", "2", "--keep-going",
		"sh", "-c", `[ $TAGWIRE_RANK = 0 ] || exit 7; sleep 1.2; echo survived`)
	assert.Equal(t, 7, status)
	assert.Equal(t, "survived\n", stdout)
	assert.Equal(t, "tagwire: rank 1 exited with status 7\n", stderr)
}

func TestRunWithoutAProgram(t *testing.T) {
	status, _, stderr := tagwire("run", "-n", "2", "./missing")
	assert.Equal(t, 127, status)
	assert.Equal(t, "tagwire: ./missing: no such file or directory\n", stderr)
}

func TestRunChecksSettingsFirst(t *testing.T) {
	t.Setenv("TAGWIRE_EAGER_LIMIT", "lots")
	status, stdout, stderr := tagwire("run", "-n", "4", "echo", "started")
	assert.Equal(t, 2, status)
	assert.Empty(t, stdout)
	assert.Regexp(t, `^tagwire: TAGWIRE_EAGER_LIMIT="lots": want .*\n$`, stderr)
}

func TestRunAsJSON(t *testing.T) {
	const exited = `"status":7,"rank":1,"error":"rank 1 exited with status 7"}` + "\n"
	for _, tc := range []struct {
		args           []string
		status         int
		stdout, stderr string
	}{
		{[]string{"-n", "1", "sh", "-c", "echo out; printf unfinished >&2"}, 0, "out\n", "unfinished\n" + `{"tagwire":"end","status":0}` + "\n"},
		{[]string{"-n", "2", "sh", "-c", "exit $((7 * TAGWIRE_RANK))"}, 7, "", `{"tagwire":"failure",` + exited + `{"tagwire":"end",` + exited},
		{[]string{"-n", "2", "./missing"}, 127, "", `{"tagwire":"end","status":127,"error":"./missing: no such file or directory"}` + "\n"},
	} {
		status, stdout, stderr := tagwire(append([]string{"run", "--json"}, tc.args...)...)
		assert.Equal(t, tc.status, status, tc.args)
		assert.Equal(t, tc.stdout, stdout, tc.args)
		assert.Equal(t, tc.stderr, stderr, tc.args)
	}
}

func TestRunChecksItsDebugFlags(t *testing.T) {
	for want, flags := range map[string][]string{
		"want a rank, such as 2":     {"--debug", "./prog"},
		"listens only on 127.0.0.1":  {"--debug", "0", "--debug-port", ":2345"},
		"cannot debug rank 2":        {"--debug", "0, 1", "--debug=2", "--debug-port", "0"},
		"--debug-port needs --debug": {"--debug-port", "0"},
	} {
		status, _, stderr := tagwire(slices.Concat([]string{"run", "-n", "2"}, flags, []string{"true"})...)
		assert.Equal(t, 2, status, want)
		assert.Contains(t, stderr, want)
	}
}
