package tcpnet

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Two processes prefer loopback only if each arrives at the same realm by itself.
func TestRealmIsKnownAndSteady(t *testing.T) {
	first := LocalRealm()
	require.NotZero(t, first)
	knownRealm.Store(0)
	assert.Equal(t, first, LocalRealm())
}
