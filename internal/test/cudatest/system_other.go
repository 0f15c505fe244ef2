//go:build !linux || !(amd64 || arm64)

package cudatest

import (
	"errors"
	"os"
	"testing"
)

// Tests skip here before they come to any of the rest.
const supported = false

func call(string, ...uintptr) error         { return errors.ErrUnsupported }
func store(uintptr, uint32)                 {}
func mapState(testing.TB, *os.File) *state  { return nil }
func locked(testing.TB, *os.File, int) bool { return false }
func lockExclusive(*os.File) error          { return errors.ErrUnsupported }
