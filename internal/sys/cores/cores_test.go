package cores

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestInList(t *testing.T) {
	for list, want := range map[string]int{"": 0, "0\n": 1, "0-1\n": 2, "0-3,8,10-11\n": 7} {
		assert.Equal(t, want, inList(list), "%q", list)
	}
}
