package main

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// tagwire runs one command line in this process.
func tagwire(args ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	status = execute(append([]string{}, args...), &out, &errs)
	return status, out.String(), errs.String()
}

func TestVersion(t *testing.T) {
	status, stdout, _ := tagwire("--version")
	assert.Zero(t, status)
	assert.Regexp(t, `^tagwire \S+ .*`+runtime.GOARCH+`\n$`, stdout)
}

func TestHelpHasExamples(t *testing.T) {
	for _, line := range []string{"", "--help", "help run", "run -h", "info --help"} {
		status, stdout, stderr := tagwire(strings.Fields(line)...)
		assert.Zero(t, status, line)
		assert.Contains(t, stdout, "Examples:\n  tagwire ", line)
		assert.Empty(t, stderr, line)
	}
}

func TestUsageErrorsAreOneLine(t *testing.T) {
	for line, want := range map[string]string{
		"rnu -n 2 prog":             `unknown command "rnu" (did you mean run?)`,
		"version":                   "did you mean --version?",
		"--colour":                  "unknown flag: --colour",
		"info lanes":                `unexpected argument "lanes"`,
		"info --jsno":               "did you mean --json?",
		"run":                       "no program to run",
		"run -n 2":                  "no program to run",
		"run prog -n 2":             "tagwire run -n 4 prog",
		"run -n 0 prog":             "1 or more",
		"run -n two prog":           "1 or more",
		"run -n 99999999 prog":      "from 1 to 65536",
		"run -np 2 prog":            "write -n, not -np",
		"run -n 2 --grace -1s prog": "want a duration",
		"run -n 2 --keepgoing prog": "did you mean --keep-going?",
	} {
		status, stdout, stderr := tagwire(strings.Fields(line)...)
		assert.Equal(t, 2, status, line)
		assert.Empty(t, stdout, line)
		assert.Regexp(t, "^tagwire: .*\n$", stderr, line)
		assert.Contains(t, stderr, want, line)
	}
}
