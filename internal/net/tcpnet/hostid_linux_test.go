package tcpnet_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/internal/net/tcpnet"
	"github.com/tagwire/tagwire/internal/test/netlab"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

func TestClonesAreDifferentHosts(t *testing.T) {
	clone := testenv.NewRole(t, "clone", func(_ testing.TB, parent *testenv.Pipe) {
		tcpnet.SetNamespaceID(7)
		parent.Tell(tcpnet.HostID())
	})
	a, b := netlab.NewHost(t, "host"), netlab.NewHost(t, "host")
	netlab.Connect(a, b, "eth0", "10.0.0.1/24", "10.0.0.2/24")
	idOn := func(h *netlab.Host) uint64 { return testenv.Hear[uint64](h.Start(clone).Pipe) }
	id := idOn(a)
	assert.Equal(t, id, idOn(a))
	assert.NotEqual(t, id, idOn(b))
}
