package rdma

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/fuzz"
	"github.com/tagwire/tagwire/internal/sys/rdmadev"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/lanetest"
)

func TestLane(t *testing.T) {
	testenv.NeedRDMA(t)
	lanetest.Run(t, tl.Driver{Name: "rdma", Open: open})
}

func TestProtocol(t *testing.T) {
	testenv.NeedRDMA(t)
	fuzz.Run(t, "rdma")
}

func TestChoose(t *testing.T) {
	usable := []rdmadev.Port{{Device: "a", Number: 1}, {Device: "B", Number: 1}, {Device: "B", Number: 2}}
	chosen, err := choose(usable, nil)
	require.NoError(t, err)
	require.Equal(t, usable, chosen)
	chosen, err = choose(usable, []string{"b:2", "a", "b"})
	require.NoError(t, err)
	require.Equal(t, []rdmadev.Port{usable[2], usable[0], usable[1]}, chosen)
	_, err = choose(usable, []string{"a", "a:2"})
	require.ErrorContains(t, err, `TAGWIRE_RDMA_DEVICES has "a:2"`)
}
