package fuzz_test

import (
	"bytes"
	"encoding"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/worker"
)

// FuzzFormats checks the parsers of values that come whole.
func FuzzFormats(f *testing.F) {
	const location = "\x01realm..." + "\x90\x1f" + "\x02" + "\x04\x7f\x00\x00\x01" + "\x10...ipv6 address."
	const envelope = "\x07\x00\x02\x70\x17\x00\x00\x00"
	const regionKey = "\x01identity" + "number.\x00" + "a secret" + "\x00\x10\x00\x00\x00\x00\x00\x00" + "\x01"
	key := strings.Repeat("k", 32)
	address, id := "\x01identity"+key+location+"\x02\x03shm\x02@a\x03tcp\x00", "\x01"+key+location
	text := base64.RawURLEncoding.EncodeToString
	fuzzParsers(f,
		parser{parseLocation, []string{location}},
		parser{parseAddress, []string{address}},
		parser{parseUniqueID, []string{id}},
		parser{parseText[worker.Address], []string{" " + text(withChecksum([]byte(address))) + "\n"}},
		parser{parseText[collectives.UniqueID], []string{text(paddedID([]byte(id))) + "\n"}},
		parser{parseText[tagmatch.PeerID], []string{"0123456789abcDEF"}},
		parser{parseAnnouncement, []string{"\x00\x00\x01\x00\x00\x00\x00\x00stamp..\x00key"}},
		parser{parseActiveAnnouncement, []string{envelope + "\x00\x00\x01\x00\x00\x00\x00\x00hdkey"}},
		parser{parseEnvelope, []string{envelope + "hddata"}},
		parser{parseRegionKey, []string{regionKey}},
		parser{parseText[endpoint.Key], []string{text(withChecksum([]byte(regionKey))) + "\n"}},
		parser{parseOpening, []string{"\x14\x00\x00\x00\x00\x00\x00\x00rkwk"}},
		parser{parseAtomic, []string{"operand.expected\x29"}},
	)
}

// withChecksum lets an input get past the check that nearly all would fail.
func withChecksum(b []byte) []byte {
	return binary.LittleEndian.AppendUint32(slices.Clone(b), crc32.ChecksumIEEE(b))
}

func paddedID(b []byte) []byte {
	padded := make([]byte, len(collectives.UniqueID{})-crc32.Size)
	copy(padded, b)
	return withChecksum(padded)
}

func parseLocation(t *testing.T, input []byte) error {
	location, rest, err := tcpnet.ParseLocation(input)
	if err != nil {
		require.ErrorContains(t, err, "the location")
		return err
	}
	again, err := location.AppendBinary(nil)
	require.NoError(t, err)
	require.Equal(t, input, append(again, rest...))
	require.Equal(t, len(location.Addrs) == 0, len(location.Candidates()) == 0)
	return nil
}

func parseAddress(t *testing.T, input []byte) error {
	var a worker.Address
	data := withChecksum(input)
	if err := a.UnmarshalBinary(data); err != nil {
		require.ErrorContains(t, err, "bad worker address: ")
		require.Zero(t, a)
		return err
	}
	require.NotZero(t, a.Peer())
	require.Equal(t, binary.LittleEndian.Uint64(input[1:]), a.Peer().Uint64())
	require.Contains(t, a.String(), a.Peer().String())
	checkBinaryForm(t, &a, data)
	return nil
}

func parseUniqueID(t *testing.T, input []byte) error {
	var id collectives.UniqueID
	data := paddedID(input)
	if err := id.UnmarshalBinary(data); err != nil {
		require.ErrorContains(t, err, "the ID is ")
		require.Zero(t, id)
		return err
	}
	rootInfo, err := bootstrap.Unpack(id)
	require.NoError(t, err)
	again, err := bootstrap.Unpack(rootInfo.Pack())
	require.NoError(t, err)
	require.Equal(t, rootInfo, again)
	require.Equal(t, fmt.Sprintf("UniqueID(port %d)", rootInfo.Where.Port), fmt.Sprintf("%x", id))
	checkBinaryForm(t, &id, data)
	return nil
}

// checkBinaryForm checks that v marshals to data, and that damage to it is noticed.
func checkBinaryForm(t *testing.T, v interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}, data []byte,
) {
	again, err := v.MarshalBinary()
	require.NoError(t, err)
	require.Equal(t, data, again)
	data[int(data[len(data)-1])%len(data)] ^= 1
	require.ErrorContains(t, v.UnmarshalBinary(data), "damaged")
}

// parseText checks that a text stands for one value, and differs from that value's
// own text by no more than white space, a byte order mark and case.
func parseText[T comparable, P interface {
	*T
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}](t *testing.T, input []byte) error {
	var v, again T
	if err := P(&v).UnmarshalText(input); err != nil {
		require.Zero(t, v)
		return err
	}
	text, err := P(&v).MarshalText()
	require.NoError(t, err)
	require.NoError(t, P(&again).UnmarshalText(text))
	require.Equal(t, v, again)
	bare := bytes.Join(bytes.Fields(bytes.TrimPrefix(input, []byte("\ufeff"))), nil)
	require.True(t, bytes.EqualFold(bare, text), "%q is read as %q", input, text)
	return nil
}

func parseAnnouncement(t *testing.T, input []byte) error {
	var a wire.Announcement
	header := tl.Header{W0: 3<<8 | uint64(wire.Announce), W1: 5, W2: 7}
	if err := a.Parse(header, input); err != nil {
		return err
	}
	require.GreaterOrEqual(t, a.Size, 0)
	again, body := a.Frame(nil)
	require.Equal(t, header, again)
	require.Equal(t, input, body)
	return nil
}
