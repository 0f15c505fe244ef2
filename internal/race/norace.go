//go:build !race

package race

// Sync does nothing without the race detector.
func Sync() {}
