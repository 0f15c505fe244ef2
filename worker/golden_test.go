package worker

import (
	"errors"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
	"github.com/tagwire/tagwire/internal/test/golden"
	"github.com/tagwire/tagwire/tagmatch"
)

func TestGoldenAddress(t *testing.T) {
	binary, text := golden.Vectors(t, "address.hex")["address"], golden.Text(t, "address.txt")
	want := addressInfo{
		id:  tagmatch.PeerIDFrom(0x1112131415161718),
		key: handshake.DeriveKey([]byte(golden.Secret)),
		tcp: tcpnet.Location{NamespaceID: 0x2122232425262728, Port: 7000, Addrs: []netip.Addr{
			netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("2001:db8::1"), netip.MustParseAddr("127.0.0.1"),
		}},
		lanes: []laneAddress{{"future", "?"}, {"shm", "@tagwire-X"}, {"tcp", ""}},
	}
	written, err := want.marshal()
	require.NoError(t, err)
	assert.Equal(t, binary, written)

	var a Address
	require.NoError(t, a.UnmarshalText([]byte(text)))
	got, err := a.parse()
	require.NoError(t, err)
	assert.Equal(t, want, got)
	written, err = a.MarshalText()
	require.NoError(t, err)
	assert.Equal(t, text, string(written))

	binary[0] = 2
	assert.ErrorContains(t, a.UnmarshalBinary(binary), "version 2 and this build reads version 1")
}

// Later versions add lanes, and other entries that look like lanes, to an address.
func TestUnknownLanesArePassedOver(t *testing.T) {
	var workers [2]*Worker
	for i := range workers {
		w, err := New(WithLanes("tcp"), WithListen("127.0.0.1:0"))
		require.NoError(t, err)
		defer func() { assert.NoError(t, w.Close(t.Context())) }()
		workers[i] = w
	}
	newer := *workers[1].info
	newer.lanes = append([]laneAddress{{"future", "?"}, {"-more", "\x00\xff"}}, newer.lanes...)
	binary, err := newer.marshal()
	require.NoError(t, err)

	var a Address
	require.NoError(t, a.UnmarshalBinary(binary))
	e, err := workers[0].Connect(t.Context(), a)
	require.NoError(t, err)
	assert.Equal(t, []string{"tcp"}, e.Lanes())
}

func TestGoldenWireUp(t *testing.T) {
	v := golden.Vectors(t, "wireup.hex")
	assert.Equal(t, v["votes"], []byte{byte(voteYes), byte(voteBusy), byte(voteClosed), byte(voteNoLane), byte(voteGivenUp)})

	conn := golden.NewScript(v["refusals"])
	dialer := candidate{conn: conn, dialed: true, refusals: noLane{
		{Lane: "self", Err: errors.New("far")}, {Lane: "shm", Err: errors.New("off")},
	}}
	require.NoError(t, dialer.exchangeRefusals())
	assert.Equal(t, v["refusals"], conn.Written.Bytes())

	acceptor := candidate{conn: conn}
	require.NoError(t, acceptor.exchangeRefusals())
	assert.ErrorContains(t, acceptor.refusals, `self: the peer reports "far"; shm: the peer reports "off"`)
}

func TestGoldenIntroduction(t *testing.T) {
	v, key := golden.Vectors(t, "wireup.hex"), handshake.DeriveKey([]byte(golden.Secret))
	const id = 0x0102030405060708
	conn := golden.NewScript(v["introduction"])

	dialer := reconnector{worker: &Worker{info: &addressInfo{id: tagmatch.PeerIDFrom(id), key: handshake.RandomKey(), lanes: []laneAddress{{name: "tcp"}}}}}
	golden.WithNonce(v["introduction"][:tokenLen], func() {
		require.NoError(t, dialer.sendIntroduction(&candidate{conn: conn, to: target{addressInfo: addressInfo{key: key}}}))
	})
	assert.Equal(t, v["introduction"], conn.Written.Bytes())
	assert.Equal(t, v["session key"], dialer.key[:])

	acceptor := reconnector{worker: &Worker{info: &addressInfo{key: key}}}
	require.NoError(t, acceptor.readIntroduction(&candidate{conn: conn, hello: handshake.Hello{ID: id}}))
	assert.Equal(t, v["session key"], acceptor.key[:])
}
