package settings

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLaneThatCannotEncryptMustBeChosen(t *testing.T) {
	defer func() { EveryLaneLinked = false }()
	for _, c := range []struct {
		encrypt, lanes string
		everyLane      bool
		want           error
	}{
		{"", "", false, nil}, // the program imported it
		{"", "", true, errNotNamed},
		{"Auto", "all", true, errNotNamed},
		{"", "rdma,tcp", true, nil},
		{"off", "", true, nil},
		{"off", "tcp", true, errNotSelected},
		{"on", "rdma,tcp", false, errInTheClear},
	} {
		EveryLaneLinked = c.everyLane
		v, err := Load(Override{"encrypt", c.encrypt}, Override{"lanes", c.lanes})
		require.NoError(t, err)
		assert.Equal(t, c.want, v.CheckLane("rdma", false), "%+v", c)
		assert.NoError(t, v.CheckLane("tcp", true), "%+v", c)
	}
}
