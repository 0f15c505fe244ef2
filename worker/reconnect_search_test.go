package worker

import (
	"context"
	"net"
	"net/netip"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/internal/core"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

func TestAfterACloseOneRefusalShowsThatThePeerHasLeft(t *testing.T) {
	const used, other = "127.0.0.1:7000", "127.0.0.2:7000"
	for name, c := range map[string]struct {
		closed   bool
		refusing string
		want     error
	}{
		"the address in use": {true, used, errSessionGone},
		"another address":    {true, other, nil},
		"before a close":     {false, used, nil},
	} {
		dial := func(_ context.Context, hostport string) (net.Conn, error) {
			if hostport == c.refusing {
				return nil, tcpnet.NewRefusal("refused")
			}
			return nil, os.ErrDeadlineExceeded
		}
		_, _, err := tcpnet.RaceBy[struct{}](t.Context(), dial, []string{used, other}, nil)
		l := &lane{name: "quic"}
		s := search{
			reconnector: &reconnector{ownsAddresses: true}, loss: core.Loss{Closed: c.closed},
			lost: route{lane: l, remote: net.UDPAddrFromAddrPort(netip.MustParseAddrPort(used))},
		}
		assert.Equal(t, c.want, s.proofOfEnd(t.Context(), l, err), name)
	}
}
