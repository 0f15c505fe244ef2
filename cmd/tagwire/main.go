// Tagwire starts the ranks of a job on this machine, and shows which lanes and
// settings they would use.
//
// Usage:
//
//	tagwire run -n N [flags] PROGRAM [ARG...]
//	tagwire bench TEST [flags]
//	tagwire info [--json]
//
// "tagwire help COMMAND" describes each command.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tagwire/tagwire/internal/launch"
	"github.com/tagwire/tagwire/internal/settings"

	// The command has every lane.
	_ "github.com/tagwire/tagwire/tl/quic"
	_ "github.com/tagwire/tagwire/tl/rdma"
	_ "github.com/tagwire/tagwire/tl/self"
	_ "github.com/tagwire/tagwire/tl/shm"
	_ "github.com/tagwire/tagwire/tl/tcp"
)

func main() {
	os.Exit(execute(os.Args[1:], os.Stdout, os.Stderr))
}

// execute runs one command line and returns its exit status.
func execute(args []string, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.Execute()
	if err == nil {
		return 0
	}
	failure, ok := errors.AsType[*launch.Error](err)
	if !ok {
		failure = &launch.Error{Status: launch.StatusFailed}
	}
	if !failure.Reported {
		fmt.Fprintln(stderr, "tagwire:", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return failure.Status
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "tagwire",
		Short: "Tagged messaging and collectives for Go",
		Example: `  tagwire run -n 4 ./examples/jacobi   # build a Go package and run four ranks of it
  tagwire info                         # list the lanes and the settings`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          noSuchCommand,
		RunE:          func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	root.SetVersionTemplate("tagwire {{.Version}}\n")
	root.SetFlagErrorFunc(flagError)
	root.Flags().SetInterspersed(false) // a misspelled command is the error, not its flags
	root.AddCommand(newRunCommand(), newBenchCommand(), newInfoCommand())
	return root
}

// version describes this build.
func version() string {
	module := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		module = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", module, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// usageError is a mistake on cmd's command line.
func usageError(cmd *cobra.Command, format string, args ...any) error {
	err := fmt.Errorf(`%s; see "%s --help"`, fmt.Sprintf(format, args...), cmd.CommandPath())
	return &launch.Error{Status: launch.StatusUsage, Err: err}
}

// noArgs is cobra.NoArgs with the exit status of a usage error.
func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usageError(cmd, "unexpected argument %q", args[0])
	}
	return nil
}

// noSuchCommand refuses the arguments of a command that only has subcommands.
func noSuchCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if args[0] == "version" {
		return usageError(cmd, `unknown command "version" (did you mean --version?)`)
	}
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	return usageError(cmd, "unknown command %q%s", args[0], didYouMean("", args[0], names))
}

func flagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return usageError(cmd, "%v", err)
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	return usageError(cmd, "%v%s", err, didYouMean("--", unknown.GetSpecifiedName(), names))
}

// didYouMean returns a suggestion for word as the end of a message, or "".
func didYouMean(prefix, word string, known []string) string {
	if near := settings.Suggest(word, known); near != "" {
		return " (did you mean " + prefix + near + "?)"
	}
	return ""
}
