//go:build !race

package race

// Enabled reports whether the race detector is on.
const Enabled = false

// Sync does nothing without the race detector.
func Sync() {}
