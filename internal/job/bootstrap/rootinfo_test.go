package bootstrap

import (
	"encoding/binary"
	"hash/crc32"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

var loopbacks = []netip.Addr{netip.MustParseAddr("127.0.0.1"), netip.IPv6Loopback()}

func sampleTicket() RootInfo {
	return RootInfo{Key: handshake.DeriveKey([]byte("sample")), Where: tcpnet.Location{NamespaceID: 7, Port: 7000, Addrs: loopbacks}}
}

func TestTicketRoundTrip(t *testing.T) {
	id, err := ParseID(" \t" + FormatID(sampleTicket().Pack()) + "\r\n")
	require.NoError(t, err)
	got, err := Unpack(id)
	require.NoError(t, err)
	assert.Equal(t, sampleTicket(), got)
}

func TestPackKeepsLoopbackAndTheBest(t *testing.T) {
	info := sampleTicket()
	var others []netip.Addr
	for addr := netip.MustParseAddr("2001:db8::1"); len(others) < 13; addr = addr.Next() {
		others = append(others, addr)
	}
	small := netip.MustParseAddr("192.0.2.1")
	info.Where.Addrs = slices.Concat(others, []netip.Addr{small}, loopbacks)
	got, err := Unpack(info.Pack())
	require.NoError(t, err)
	assert.Equal(t, []netip.Addr{others[0], others[1], others[2], small, loopbacks[0], loopbacks[1]}, got.Where.Addrs)
}

func TestBadIDs(t *testing.T) {
	_, err := Unpack([128]byte{})
	assert.ErrorContains(t, err, "all zeros")

	for bit := range 8 * idLen {
		id := sampleTicket().Pack()
		id[bit/8] ^= 1 << (bit % 8)
		_, err := Unpack(id)
		assert.ErrorContains(t, err, "damaged", "bit %d", bit)
	}

	id := sampleTicket().Pack()
	id[0] = 2
	binary.LittleEndian.PutUint32(id[124:], crc32.ChecksumIEEE(id[:124]))
	_, err = Unpack(id)
	assert.ErrorContains(t, err, "newer tagwire: it has format version 2, and this build reads version 1")
}

func TestBadIDText(t *testing.T) {
	good := FormatID(sampleTicket().Pack())
	for _, text := range []string{"", good[:100], good + "=", good[:170] + "+", good[:80] + strings.Repeat("\n", 4) + good[84:]} {
		_, err := ParseID(text)
		require.Error(t, err, text)
		assert.NotContains(t, err.Error(), good[2:10])
	}
}
