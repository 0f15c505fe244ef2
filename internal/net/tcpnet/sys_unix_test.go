//go:build unix

package tcpnet

import (
	"context"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestErrorsNameTheDescriptorLimit(t *testing.T) {
	target := somewhere(t)
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 3, Max: limit.Max}))
	_, listenErr := Network{}.Listen("127.0.0.1:0")
	_, _, raceErr := Race(t.Context(), Network{}, []string{target}, func(context.Context, net.Conn) (bool, error) { return true, nil })
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))

	for _, err := range []error{listenErr, raceErr} {
		assert.ErrorIs(t, err, syscall.EMFILE)
		assert.ErrorContains(t, err, "the descriptor limit is 3")
	}
}
