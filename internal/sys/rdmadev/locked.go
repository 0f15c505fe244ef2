package rdmadev

import (
	"errors"
	"fmt"
	"math"
)

// Unlimited is the [LockLimit] of a process that has none.
const Unlimited uint64 = math.MaxUint64

// leastLocked is the locked memory that a lane needs for its first few links.
const leastLocked = 3 << 20

// ErrLockLimit is wrapped by the errors of [LowLockLimit].
var ErrLockLimit = errors.New("the locked-memory limit")

// CheckLockLimit fails if this process may lock too little memory to use a port at all.
func CheckLockLimit() error {
	if limit := LockLimit(); limit < leastLocked {
		return LowLockLimit(limit)
	}
	return nil
}

// LowLockLimit returns the error for a limit that has proved too low.
func LowLockLimit(limit uint64) error {
	return fmt.Errorf("%w of %d KiB is too low; raise it with ulimit -l unlimited, or a container's with --ulimit memlock=-1", ErrLockLimit, limit>>10)
}
