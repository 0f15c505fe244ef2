// Tagwire starts the ranks of a job on this machine, measures the lanes between
// them, and tests the machine and its settings.
//
// Usage:
//
//	tagwire run -n N [flags] PROGRAM [ARG...]
//	tagwire bench TEST [flags]
//	tagwire info [--check] [--json]
//	tagwire completion bash|zsh|fish|powershell
//	tagwire --version [--json]
//
// "tagwire help COMMAND" describes each command.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tagwire/tagwire/cmd/tagwire/internal/launch"
	"github.com/tagwire/tagwire/internal/settings"

	// The command has every lane.
	_ "github.com/tagwire/tagwire/tl/quic"
	_ "github.com/tagwire/tagwire/tl/rdma"
	_ "github.com/tagwire/tagwire/tl/self"
	_ "github.com/tagwire/tagwire/tl/shm"
	_ "github.com/tagwire/tagwire/tl/tcp"
)

func init() { settings.EveryLaneLinked = true }

func main() {
	os.Exit(execute(os.Args[1:], os.Stdout, os.Stderr))
}

// execute runs one command line and returns its exit status.
func execute(args []string, stdout, stderr io.Writer) int {
	root := newRootCommand(stdout, stderr)
	root.SetArgs(args)
	err := root.Execute()
	if err == nil {
		return 0
	}
	failure, ok := errors.AsType[*launch.Error](err)
	if !ok {
		failure = &launch.Error{Status: launch.StatusFailed}
	}
	if !failure.Reported {
		fmt.Fprintln(stderr, "tagwire:", oneLine(err))
	}
	return failure.Status
}

const rootHelp = `Start the ranks of a job, measure the lanes between them, and test this machine.

Settings come from TAGWIRE_* environment variables, which "tagwire info" lists.

The exit status is 0 for success, 1 for a failure, and 2 for a bad flag or
setting. "tagwire run" passes on that of its ranks.`

func newRootCommand(stdout, stderr io.Writer) *cobra.Command {
	var asJSON bool
	root := &cobra.Command{
		Use:   "tagwire",
		Short: "Tagged messaging and collectives for Go",
		Long:  rootHelp,
		Example: `  tagwire run -n 4 ./examples/jacobi   # build a Go package and run four ranks of it
  tagwire bench lat                    # measure latency between two processes
  tagwire info                         # list the lanes and the settings
  tagwire info --check                 # test each lane, and say how to fix it`,
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          noSuchCommand,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if asJSON {
				return usageError(cmd, "--json goes with --version, run, bench or info")
			}
			return cmd.Help()
		},
	}
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SetFlagErrorFunc(flagError)
	root.Flags().SetInterspersed(false) // a misspelled command is the error, not its flags
	root.Flags().BoolVar(&asJSON, "json", false, "with --version, print one JSON object")
	root.AddCommand(newRunCommand(), newBenchCommand(), newInfoCommand())
	addHelp(root)
	addCompletion(root)
	addVersion(root)
	return root
}

// addHelp adds cobra's help command, and makes an unknown topic a usage error.
func addHelp(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	help := subcommand(root, "help")
	help.Short, help.Long = "Describe a command", "Describe a command, as its --help does."
	help.Example = "  tagwire help bench\n  tagwire help completion zsh"
	help.Args = func(_ *cobra.Command, args []string) error {
		topic, rest, err := root.Find(args)
		if err != nil {
			return usageError(root, "%v", err)
		}
		return noSuchCommand(topic, rest)
	}
}

// subcommand returns a command that parent is known to have.
func subcommand(parent *cobra.Command, name string) *cobra.Command {
	all := parent.Commands()
	return all[slices.IndexFunc(all, func(c *cobra.Command) bool { return c.Name() == name })]
}

// eachCommand calls visit for cmd and all commands under it.
func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		eachCommand(sub, visit)
	}
}
