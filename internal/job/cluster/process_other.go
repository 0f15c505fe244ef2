//go:build !linux

package cluster

// Slurm and network namespaces are Linux's, so elsewhere nothing is known of other processes.

func parentOf(int) int             { return 0 }
func commandLineOf(int) string     { return "" }
func inOtherNetwork(int) bool      { return false }
func typedAtTerminal(int) bool     { return false }
func nobodyListens(string) bool    { return false }
func lockName(string) func() error { return nil }
func isLocked(string) bool         { return false }
