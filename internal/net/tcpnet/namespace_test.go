package tcpnet

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Two processes prefer loopback only if each arrives at the same namespace ID by itself.
func TestNamespaceIsKnownAndSteady(t *testing.T) {
	first := LocalNamespaceID()
	require.NotZero(t, first)
	knownNamespaceID.Store(0)
	assert.Equal(t, first, LocalNamespaceID())
}
