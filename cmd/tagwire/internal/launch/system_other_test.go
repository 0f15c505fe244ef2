//go:build !linux

package launch

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSignalsGoByNumber(t *testing.T) {
	assert.Equal(t, "was killed by signal 9 (killed)", exit{Signal: syscall.SIGKILL}.how())
}

func TestBindIsRefused(t *testing.T) {
	job := roleJob(1, "describe")
	job.Bind = true
	status, out := runJob(t, job)
	assert.NotZero(t, status)
	assert.Contains(t, out, "works only on Linux")
}
