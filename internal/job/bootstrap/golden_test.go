package bootstrap

import (
	"encoding/binary"
	"hash/crc32"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
	"github.com/tagwire/tagwire/internal/test/golden"
)

var goldenKey = handshake.DeriveKey([]byte(golden.Secret))

func TestGoldenID(t *testing.T) {
	id, text := [idLen]byte(golden.Vectors(t, "uniqueid.hex")["uniqueid"]), golden.Text(t, "uniqueid.txt")
	want := RootInfo{Key: goldenKey, Where: tcpnet.Location{NamespaceID: 0x2122232425262728, Port: 7000, Addrs: []netip.Addr{
		netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("2001:db8::1"), netip.MustParseAddr("127.0.0.1"),
	}}}
	assert.Equal(t, id, want.Pack())
	assert.Equal(t, text, FormatID(id))
	parsed, err := ParseID(text)
	require.NoError(t, err)
	got, err := Unpack(parsed)
	require.NoError(t, err)
	assert.Equal(t, want, got)

	unpackWith := func(offset int, value byte) error {
		changed := id
		changed[offset] = value
		binary.LittleEndian.PutUint32(changed[checksumAt:], crc32.ChecksumIEEE(changed[:checksumAt]))
		_, err := Unpack(changed)
		return err
	}
	require.NoError(t, unpackWith(checksumAt-1, 1), "the padding is for later versions")
	for _, version := range []int{0, whereAt} {
		assert.ErrorContains(t, unpackWith(version, 2), "version 2, and this build reads version 1")
	}
}

func TestGoldenMessages(t *testing.T) {
	v := golden.Vectors(t, "bootstrap.hex")

	entry := Entry{Rank: 1, Size: 2, Payload: []byte("one"), Settings: map[string]string{"B": "", "A": "x"}}
	assert.Equal(t, v["entry"], entry.encode())
	gotEntry, err := decodeEntry(v["entry"])
	require.NoError(t, err)
	assert.Equal(t, entry, gotEntry)

	payloads := [][]byte{[]byte("zero"), []byte("one")}
	assert.Equal(t, [][]byte{v["table"]}, encodeTable(payloads))
	gotCards, err := decodeTable(nil, v["table"], len(payloads))
	require.NoError(t, err)
	assert.Equal(t, payloads, gotCards)

	late := &failure{reason: "late", awaited: "rank 0"}
	assert.Equal(t, v["failure"], late.encode())
	gotFailure, err := decodeFailure(v["failure"])
	require.NoError(t, err)
	assert.Equal(t, late, gotFailure)
}

func TestGoldenChannel(t *testing.T) {
	v := golden.Vectors(t, "bootstrap.hex")
	for name, want := range map[string]kind{
		"entry": kindEntry, "table": kindTable, "confirm": kindConfirm, "give-up": kindGiveUp,
		"failure": kindFailure, "start": kindStart, "end": kindEnd,
	} {
		wire := slices.Concat(v[name+" header"], v[name])
		conn := golden.NewScript(wire)
		ch := &channel{conn: conn}
		require.NoError(t, ch.send(want, v[name]))
		assert.Equal(t, wire, conn.Written.Bytes(), name)
		k, message, err := ch.receive()
		require.NoError(t, err)
		assert.Equal(t, want, k)
		assert.Equal(t, string(v[name]), string(message))
	}
}

func TestGoldenTree(t *testing.T) {
	v := golden.Vectors(t, "bootstrap.hex")

	p := parent{3, tcpnet.Location{NamespaceID: 0x2122232425262728, Port: 7000, Addrs: []netip.Addr{netip.MustParseAddr("192.0.2.1")}}}
	encoded, err := p.encode()
	require.NoError(t, err)
	assert.Equal(t, v["parent"], encoded)
	gotParent, err := decodeParent(v["parent"])
	require.NoError(t, err)
	assert.Equal(t, p, gotParent)

	lost := report{rank: 17, kind: kindFailure, how: "exited"}
	assert.Equal(t, v["report"], lost.encode())
	gotReport, err := decodeReport(v["report"])
	require.NoError(t, err)
	assert.Equal(t, lost, gotReport)

	assert.Equal(t, []kind{6, 7, 8, 9, 10, 11}, []kind{kindOffer, kindMove, kindStay, kindAttach, kindReport, kindStart})
}
