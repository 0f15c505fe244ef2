package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

// asRankFlag makes a command one of the processes that it would otherwise start.
// It is no part of the command line that users have.
const asRankFlag = "as-rank"

func addAsRankFlag(cmd *cobra.Command, value *bool) {
	cmd.Flags().BoolVar(value, asRankFlag, false, "be one of the command's own processes")
	cmd.Flags().Lookup(asRankFlag).Hidden = true
}

// rankCommand returns the command line that runs cmd as one of its own processes.
func rankCommand(cmd *cobra.Command) ([]string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("cannot find this executable to start it again: %w", err)
	}
	return []string{self, cmd.Name(), "--" + asRankFlag}, nil
}
