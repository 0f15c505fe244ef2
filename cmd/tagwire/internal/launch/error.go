package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"
)

// Exit statuses that do not come from a rank, as shells have them.
const (
	StatusFailed        = 1
	StatusUsage         = 2
	StatusNotExecutable = 126
	StatusNotFound      = 127
)

// signalStatus is the exit status that stands for death by sig.
func signalStatus(sig syscall.Signal) int { return 128 + int(sig) }

// An Error says why a job failed.
type Error struct {
	// Status is what a launcher should exit with: that of the rank that is
	// to blame, 128 plus the number of a signal, or one of the Status constants.
	Status int
	// Reported is set if the job's Stderr has been told all that needs saying.
	Reported bool
	Err      error

	exit *exit // of the rank that has failed, if that is the cause
}

func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

func asError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Status: StatusFailed, Err: err}
}

func errorf(status int, format string, args ...any) *Error {
	return &Error{Status: status, Err: fmt.Errorf(format, args...)}
}

// startError explains why the system would not start a rank of a program whose
// file was there a moment ago.
func startError(prog program, rank int, err error) *Error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errorf(StatusNotFound, "cannot run %s: its interpreter or loader was not found", prog.Name)
	case errors.Is(err, syscall.ENOEXEC):
		return errorf(StatusNotExecutable, "cannot run %s: it is neither a program for this machine nor a script that begins with #!", prog.Name)
	}
	return errorf(StatusNotExecutable, "cannot run %s as rank %d: %w", prog.Name, rank, err)
}
