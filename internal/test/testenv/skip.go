package testenv

import (
	"os"
	"testing"
)

// Skip skips a test that this machine cannot run, giving the reason. CI must
// run every test, so there it fails the test instead.
func Skip(tb testing.TB, format string, args ...any) {
	tb.Helper()
	if os.Getenv("CI") == "true" {
		tb.Fatalf("CI must not skip: "+format, args...)
	}
	tb.Skipf(format, args...)
}
