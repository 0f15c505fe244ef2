package fuzz_test

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/rma"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tl"
)

// cutWord takes a word of a frame's header from the start of an input.
func cutWord(input []byte) (word uint64, rest []byte) {
	var b [8]byte
	n := copy(b[:], input)
	return binary.LittleEndian.Uint64(b[:]), input[n:]
}

// parseActiveAnnouncement takes an envelope, a size, and then the header and the key.
func parseActiveAnnouncement(t *testing.T, input []byte) error {
	envelope, rest := cutWord(input)
	size, rest := cutWord(rest)
	header := wire.Header(wire.Announce, 3, 5, envelope)
	body := append(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, size), wire.ActiveScope), rest...)
	var a wire.Announcement
	if err := a.Parse(header, body); err != nil {
		return err
	}
	require.Len(t, a.Header, int(envelope>>16&1023))
	require.LessOrEqual(t, len(a.Key), tl.MaxKey)
	require.LessOrEqual(t, len(body), wire.Announce.MaxBody())
	weight := wire.Weight(len(a.Header), a.Size)
	require.True(t, weight > len(a.Header) && weight <= wire.Cost(tl.MaxCopy), "a weight of %d", weight)
	again, bodyAgain := a.Frame(nil)
	require.Equal(t, header, again)
	require.Equal(t, body, bodyAgain)
	return nil
}

func parseEnvelope(t *testing.T, input []byte) error {
	word, body := cutWord(input)
	e := wire.Envelope(word)
	header, data, err := e.Split(body)
	if err != nil {
		return err
	}
	require.LessOrEqual(t, len(header), endpoint.MaxHeader)
	require.Equal(t, string(body), string(slices.Concat(header, data)))
	require.Equal(t, e, wire.EnvelopeOf(e.Handler(), len(header), e.Timeout()))
	return nil
}

func parseRegionKey(t *testing.T, input []byte) error {
	data := withChecksum(input)
	key, err := rma.ParseKey(data)
	if err != nil {
		require.Zero(t, key)
		return err
	}
	require.True(t, key.Owner != 0 && key.Number != 0 && key.Len >= 0, "%+v", key)
	require.Equal(t, key.Number, wire.Transfer(wire.Header(wire.Put, key.Number, 0, 0)))
	var public endpoint.Key
	require.NoError(t, public.UnmarshalBinary(data))
	checkBinaryForm(t, &public, data)
	return nil
}

func parseOpening(t *testing.T, input []byte) error {
	value, body := cutWord(input)
	opening, err := wire.ParseOpening(value, body)
	if err != nil {
		return err
	}
	require.Less(t, uint(opening.Misalignment), uint(8))
	again, bodyAgain := opening.Answer(nil)
	require.Equal(t, value, again)
	require.Equal(t, string(body), string(bodyAgain))
	return nil
}

// parseAtomic also applies a request that a region would allow, which must change one word at most.
func parseAtomic(t *testing.T, input []byte) error {
	request, err := wire.ParseAtomic(input)
	if err != nil {
		return err
	}
	require.Equal(t, input, request.Append(nil))
	u, data := request.Update, make([]byte, 32)
	if bounds := rma.BoundsOf(data, true); u.Type() != rma.Bytes && bounds.Check(8, u.Size(), u) == nil {
		require.Zero(t, u.Apply(data[8:], request.Operand, request.Expected))
		clear(data[8:][:u.Size()])
		require.Equal(t, make([]byte, 32), data)
	}
	return nil
}
