package cluster

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/bootstrap"
)

func TestEncryptionBetweenHostsNeedsASecret(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel() // so that nothing is dialed, whatever the outcome
	afar := address{"192.0.2.1", 7000}
	for _, place := range []venue{afar, agentStore{at: afar, fallback: afar}} {
		job := &Job{Rank: 1, Size: 2, venue: place, encrypt: true}
		_, err := job.Meet(ended, bootstrap.Entry{Rank: 1, Size: 2}, nil)
		require.ErrorIs(t, err, errNoSecret)
	}
	require.NoError(t, (&Job{encrypt: true}).needSecret(thisHost("job")))
	require.NoError(t, (&Job{encrypt: true, secret: []byte("sesame")}).needSecret(afar))
	require.NoError(t, new(Job).needSecret(afar))
}
