package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tagwire/tagwire/cmd/tagwire/internal/launch"
	"github.com/tagwire/tagwire/internal/settings"
)

// badSetting gives an error the exit status that a bad setting has in every command.
func badSetting(err error) error { return &launch.Error{Status: launch.StatusUsage, Err: err} }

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
		if !sub.Hidden {
			names = append(names, sub.Name())
		}
	}
	return usageError(cmd, "unknown command %q%s", args[0], settings.DidYouMean("", args[0], names))
}

func flagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return usageError(cmd, "%v", err)
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			names = append(names, f.Name)
		}
	})
	return usageError(cmd, "%v%s", err, settings.DidYouMean("--", unknown.GetSpecifiedName(), names))
}

func notOneOf(what, word string, known []string) error {
	return fmt.Errorf("%q is not a %s%s: want one of %s", word, what, settings.DidYouMean("", word, known), strings.Join(known, ", "))
}
