package main

import (
	"runtime"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tagwire/tagwire/cmd/tagwire/internal/launch"
	"github.com/tagwire/tagwire/cmd/tagwire/internal/selftest"
	"github.com/tagwire/tagwire/internal/bench"
	"github.com/tagwire/tagwire/tl/cuda"
)

// launch runs this executable once for each rank, with the flags that cmd was
// given, and presents the results.
func (f benchFlags) launch(cmd *cobra.Command, plan bench.Plan) error {
	// Check these here, so that an error is printed once and not by every rank.
	if _, err := selftest.Settings(cmd.Context()); err != nil {
		return badSetting(err)
	}
	if plan.Memory == bench.CUDA {
		if _, err := cuda.Devices(); err != nil {
			return err
		}
	}
	command, err := rankCommand(cmd)
	if err != nil {
		return err
	}
	command = append(command, plan.Test.Name)
	cmd.Flags().Visit(func(f *pflag.Flag) { command = append(command, "--"+f.Name+"="+f.Value.String()) })

	stdout, stderr := cmd.OutOrStdout(), cmd.ErrOrStderr()
	report := bench.Table(stdout, plan.Test)
	if f.json {
		report = bench.JSON(stdout)
	} else if isTerminal(stdout) {
		p := showProgress(stdout, plan)
		defer p.erase()
		report, stderr = p.follow(report), p.eraseBefore(stderr)
	}
	return launch.Run(cmd.Context(), launch.Job{
		Program: command[0],
		Args:    command[1:],
		Ranks:   plan.Ranks,
		Stdout:  bench.Relay(report, stderr),
		Stderr:  stderr,
		Bind:    runtime.GOOS == "linux" && plan.Ranks <= runtime.NumCPU() && !plan.Test.Concurrent(),
		Grace:   launch.DefaultGrace,
	})
}
