package tcpnet

import (
	"net"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tagwire/tagwire/internal/test/testenv"
)

func TestMain(m *testing.M) {
	if testenv.IsChild() { // whose pipe has a goroutine
		m.Run()
		return
	}
	goleak.VerifyTestMain(m)
}

func addrs(texts ...string) []netip.Addr {
	var all []netip.Addr
	for _, text := range texts {
		all = append(all, netip.MustParseAddr(text))
	}
	return all
}

const sample = "\x01\x08\x07\x06\x05\x04\x03\x02\x01\x58\x1b\x02" +
	"\x04\xc0\x00\x02\x01" + "\x10\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01"

func TestLocationLayout(t *testing.T) {
	loc := Location{NamespaceID: 0x0102030405060708, Port: 7000, Addrs: addrs("192.0.2.1", "::1")}
	b, err := loc.AppendBinary([]byte("before"))
	require.NoError(t, err)
	assert.Equal(t, "before"+sample, string(b))

	got, rest, err := ParseLocation([]byte(sample + "after"))
	require.NoError(t, err)
	assert.Equal(t, loc, got)
	assert.Equal(t, "after", string(rest))
}

func TestBadLocations(t *testing.T) {
	for n := range len(sample) {
		_, _, err := ParseLocation([]byte(sample[:n]))
		assert.ErrorIs(t, err, errShortLocation, "%d bytes", n)
	}
	for at, want := range map[int]string{0: "format version 17", 11: "17 addresses", 12: "an address of 17 bytes"} {
		b := []byte(sample)
		b[at] = 17
		_, _, err := ParseLocation(b)
		assert.ErrorContains(t, err, want)
	}
	_, err := Location{Addrs: make([]netip.Addr, 17)}.AppendBinary(nil)
	assert.ErrorContains(t, err, "17 addresses")
	_, err = Location{Addrs: make([]netip.Addr, 1)}.AppendBinary(nil)
	assert.ErrorContains(t, err, "empty address")
}

func TestCandidates(t *testing.T) {
	mixed := addrs("127.0.0.1", "192.0.2.1", "2001:db8::1", "::1")
	everything := []string{"192.0.2.1:9", "[2001:db8::1]:9", "127.0.0.1:9", "[::1]:9"}
	own := func(addr netip.Addr) bool { return slices.Contains(mixed, addr) }
	for name, c := range map[string]struct {
		theirs, ours uint64
		addrs        []netip.Addr
		want         []string
	}{
		"same namespace ID":              {1, 1, mixed, everything[2:]},
		"a clone":                        {1, 1, addrs("192.0.2.7", "192.0.2.1", "127.0.0.1"), []string{"127.0.0.1:9", "192.0.2.7:9"}},
		"same namespace ID, bound":       {1, 1, addrs("192.0.2.1"), everything[:1]},
		"other namespace ID":             {1, 2, mixed, everything[:2]},
		"other namespace ID, no choice":  {1, 2, addrs("::1"), everything[3:]},
		"their namespace ID is unknown":  {0, 2, mixed, everything},
		"our namespace ID is unknown":    {1, 0, mixed, everything},
		"both namespace IDs are unknown": {0, 0, mixed, everything},
		"no addresses":                   {1, 1, nil, nil},
	} {
		assert.Equal(t, c.want, Location{NamespaceID: c.theirs, Port: 9, Addrs: c.addrs}.candidatesFrom(c.ours, own), name)
	}
}

func TestChoose(t *testing.T) {
	on := func(name, addr string) interfaceAddr {
		return interfaceAddr{addr: netip.MustParseAddr(addr), name: name, running: name != "unplugged"}
	}
	all := []interfaceAddr{
		on("lo", "127.0.0.1"), on("lo", "::1"), on("unplugged", "10.9.0.1"), on("docker0", "172.17.0.1"),
		on("eth0", "fe80::1"), on("eth0", "169.254.0.7"), on("eth0", "2001:db8::1"), on("eth0", "192.0.2.1"), on("eth1", "192.0.2.1"),
	}
	assert.Equal(t, addrs("192.0.2.1", "2001:db8::1", "172.17.0.1", "10.9.0.1", "127.0.0.1", "::1"), choose(all, true))
	assert.Equal(t, addrs("192.0.2.1", "172.17.0.1", "10.9.0.1", "127.0.0.1"), choose(all, false))
	assert.Equal(t, addrs("127.0.0.1"), choose(nil, true))

	for i := range byte(30) {
		all = append(all, interfaceAddr{addr: netip.AddrFrom4([4]byte{10, 0, 0, i + 1}), name: "eth2", running: true})
	}
	many := choose(all, true)
	require.Len(t, many, 16)
	assert.Equal(t, addrs("127.0.0.1", "::1"), many[14:])
}

func listen(t *testing.T, hostport string) net.Listener {
	l, err := Network{}.Listen(hostport)
	require.NoError(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func TestWildcardIsReachedOverLoopback(t *testing.T) {
	loc := Locate(listen(t, ""))
	require.NotZero(t, loc.NamespaceID)
	require.NotEmpty(t, loc.Candidates())
	for _, hostport := range loc.Candidates() {
		require.True(t, netip.MustParseAddrPort(hostport).Addr().IsLoopback(), hostport)
		conn, err := net.Dial("tcp", hostport)
		require.NoError(t, err)
		conn.Close()
	}
}

func TestBoundListener(t *testing.T) {
	l := listen(t, "127.0.0.1:0")
	assert.Equal(t, addrs("127.0.0.1"), Locate(l).Addrs)
	assert.Equal(t, []string{l.Addr().String()}, Locate(l).Candidates())
}

func TestListenErrors(t *testing.T) {
	taken := listen(t, "127.0.0.1:0").Addr().String()
	for hostport, advice := range map[string]string{taken: "choose another port", "7000": "want host:port", "127.0.0.1:70000": "want host:port"} {
		_, err := Network{}.Listen(hostport)
		assert.ErrorContains(t, err, hostport)
		assert.ErrorContains(t, err, advice)
	}
}
