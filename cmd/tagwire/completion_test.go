package main

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// complete returns what a shell is offered after line, and whether it may offer files too.
func complete(t *testing.T, line string) (words []string, files bool) {
	t.Helper()
	status, stdout, stderr := tagwire(append([]string{cobra.ShellCompNoDescRequestCmd}, strings.Split(line, " ")...)...)
	require.Zero(t, status, stderr)
	words = strings.Fields(stdout)
	var directive cobra.ShellCompDirective
	_, err := fmt.Sscanf(words[len(words)-1], ":%d", &directive)
	require.NoError(t, err)
	return words[:len(words)-1], directive&cobra.ShellCompDirectiveNoFileComp == 0
}

func TestCompletion(t *testing.T) {
	for line, want := range map[string]string{
		"":                            "bench completion help info run",
		"help b":                      "bench",
		"completion z":                "zsh",
		"info ":                       "",
		"info --c":                    "--check",
		"bench all":                   "allreduce allgather alltoall",
		"bench lat ":                  "",
		"bench lat --a":               "--algorithm",
		"bench lat --lane ":           "shm rdma tcp quic",
		"bench lat --mem ":            "heap shared cuda",
		"bench lat --sizes ":          "8..64k",
		"bench lat --algorithm ":      "",
		"bench alltoall --algorithm ": "mesh pairwise bruck auto",
		"bench --algorithm ri":        "ring",
		"bench barrier -n ":           "2 4 8 16",
		"run --grace 1":               "1s 10s 1m",
	} {
		words, files := complete(t, line)
		assert.Equal(t, want, strings.Join(words, " "), line)
		assert.False(t, files, line)
	}
	for _, line := range []string{"run -n 2 ", "run -n 2 prog ", "bench lat --cpuprofile "} {
		_, files := complete(t, line)
		assert.True(t, files, line)
	}
}

func TestEveryFlagWithAValueCompletes(t *testing.T) {
	eachCommand(newRootCommand(io.Discard, io.Discard), func(cmd *cobra.Command) {
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			_, completes := cmd.GetFlagCompletionFunc(f.Name)
			assert.True(t, completes || f.NoOptDefVal != "" || f.Name == "cpuprofile", "%s --%s", cmd.CommandPath(), f.Name)
		})
	})
}

func TestCompletionScripts(t *testing.T) {
	for shell := range loaders {
		status, stdout, _ := tagwire("completion", shell)
		assert.Zero(t, status, shell)
		assert.Contains(t, stdout, cobra.ShellCompRequestCmd, shell)
		assert.NotRegexp(t, `~/.*/`, loaders[shell], "a new user's home has no such folder")
	}
}
