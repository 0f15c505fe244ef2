//go:build !race

package race

// Enabled reports whether the race detector is on.
const Enabled = false

// Sync does nothing without the race detector.
func Sync() {}

// Read does nothing without the race detector.
func Read([]byte) {}

// Fork does nothing without the race detector.
func Fork[A, B any](func(), *A, *B) {}

// Join does nothing without the race detector.
func Join[T any](*T) {}
