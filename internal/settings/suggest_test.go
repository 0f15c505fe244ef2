package settings

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSuggest(t *testing.T) {
	known := []string{"self", "shm", "tcp", "EAGER_LIMIT"}
	for word, want := range map[string]string{
		"tpc": "tcp", "TCP": "tcp", "tcp4": "tcp", "shmem": "shm", "slef": "self",
		"eager": "EAGER_LIMIT", "eagerlimt": "EAGER_LIMIT",
		"": "", "x": "", "udp": "", "infiniband": "",
	} {
		assert.Equal(t, want, Suggest(word, known), word)
	}
}
