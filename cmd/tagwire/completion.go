package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tagwire/tagwire/internal/bench"
)

// loaders has the line that turns completion on in each shell.
var loaders = map[string]string{
	"bash":       "tagwire completion bash >> ~/.bash_completion",
	"zsh":        `tagwire completion zsh > "${fpath[1]}/_tagwire"`,
	"fish":       "tagwire completion fish | source",
	"powershell": "tagwire completion powershell | Out-String | Invoke-Expression",
}

// usualValues are offered for a flag of these types, in any command.
var usualValues = map[string][]string{
	new(ranksFlag).Type():      {"2", "4", "8", "16"},
	new(durationFlag).Type():   {"1s", "10s", "1m"},
	new(debugRanksFlag).Type(): {"0", "1", "2", "3"},
	new(debugPortFlag).Type():  {"2345", "0"},
}

// addCompletion adds cobra's completion command, with examples and this command's
// usage errors, and completes flags by their types.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	cmd := subcommand(root, "completion")
	cmd.Short = "Print a script that completes commands and flags in a shell"
	cmd.Args, cmd.RunE = noSuchCommand, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	var examples []string
	for _, shell := range cmd.Commands() {
		shell.Args, shell.Example = noArgs, "  "+loaders[shell.Name()]
		examples = append(examples, shell.Example)
	}
	cmd.Example = strings.Join(examples, "\n")

	root.ValidArgsFunction = cobra.NoFileCompletions
	eachCommand(root, func(cmd *cobra.Command) {
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if values, ok := usualValues[f.Value.Type()]; ok {
				completeFlag(cmd, f.Name, func([]string) []string { return values })
			}
		})
	})
}

// completeFlag offers values for a flag, given the command's arguments.
func completeFlag(cmd *cobra.Command, name string, values func(args []string) []string) {
	if err := cmd.RegisterFlagCompletionFunc(name, offer(values)); err != nil {
		panic(err) // the flag is misspelled, or has a completion already
	}
}

// offer completes with those of the values that fit, in their order, and with no files.
func offer(values func(args []string) []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
		fitting := slices.DeleteFunc(slices.Clone(values(args)), func(v string) bool { return !strings.HasPrefix(v, word) })
		return fitting, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

func addBenchCompletion(cmd *cobra.Command) {
	cmd.ValidArgsFunction = offer(func(args []string) (tests []string) {
		if len(args) > 0 {
			return nil
		}
		for _, t := range bench.Tests() {
			tests = append(tests, cobra.CompletionWithDesc(t.Name, t.Summary))
		}
		return tests
	})
	completeFlag(cmd, "lane", func([]string) []string { return benchLanes() })
	completeFlag(cmd, "mem", func([]string) []string {
		return []string{
			cobra.CompletionWithDesc(string(bench.Heap), "from make"),
			cobra.CompletionWithDesc(string(bench.Shared), "from mem.Alloc"),
			cobra.CompletionWithDesc(string(bench.CUDA), "on a GPU"),
		}
	})
	completeFlag(cmd, "algorithm", func(args []string) []string { return ofTests(args, bench.Test.Algorithms) })
	completeFlag(cmd, "sizes", func(args []string) []string {
		return ofTests(args, func(t bench.Test) []string { return []string{t.Sizes} })
	})
}

// ofTests returns the values of the test that args name, or of all if they name none yet.
func ofTests(args []string, values func(bench.Test) []string) (all []string) {
	if len(args) > 0 {
		if t, ok := bench.Lookup(strings.ToLower(args[0])); ok {
			return values(t)
		}
	}
	for _, t := range bench.Tests() {
		all = append(all, values(t)...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}
