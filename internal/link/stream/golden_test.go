package stream

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/golden"
	"github.com/tagwire/tagwire/internal/wire"
)

func TestGoldenFrames(t *testing.T) {
	const tag, transfer = 0x3132333435363738, 258
	const scope, immediate = 0x41424344454647, 0x5152535455565758
	announcement := wire.Announcement{Transfer: transfer, Tag: tag, Scope: scope, Immediate: immediate, Size: 100_000, Key: []byte("rk")}
	var announce, short, onDevice frame
	short.header, short.body = (&wire.Announcement{Transfer: transfer + 1, Tag: tag, Scope: scope, Immediate: immediate, Size: 8, Short: true}).Frame(nil)
	announce.header, announce.body = announcement.Frame(nil)
	announcement.OnDevice, announcement.Key = true, []byte("dk")
	onDevice.header, onDevice.body = announcement.Frame(nil)
	all := []frame{
		{wire.EagerHeader(scope, tag, immediate), []byte("hello")},
		announce,
		short,
		{wire.Header(wire.Grant, transfer, 4096, 100_000), []byte("wk")},
		{wire.Header(wire.Piece, transfer, 4096, 0), []byte("part")},
		{wire.Header(wire.Release, transfer, 4096, 0), nil},
		{wire.Header(wire.Finish, transfer, 95_904, 0), nil},
		{wire.Header(wire.Cancel, transfer, 0, 0), nil},
		{wire.Header(wire.Stop, transfer, uint64(wire.Refused), 0), nil},
		{wire.Header(wire.Credit, 0, 245_760, uint64(wire.Answered)), nil},
		{wire.Header(wire.Ask, 0, uint64(wire.Cost(16)), 0), nil},
		{wire.Header(wire.Heartbeat, 0, 0, 0), nil},
		{wire.Header(wire.Notice, 0, 0, 0), []byte("news")},
		{wire.Header(wire.Bye, 0, 0, 0), nil},
		{wire.Header(wire.ByeAck, 0, 0, 0), nil},
		{wire.Header(wire.Abort, 0, 0, 0), []byte("why")},
		onDevice,
		{wire.Header(wire.Key, transfer, 0, 0), []byte("dk")},
		{wire.Header(wire.DeviceNote, 0, 0, 0), []byte("note")},
	}

	vectors := golden.Vectors(t, "frames.hex")
	maps.Copy(vectors, golden.Vectors(t, "device.hex"))
	require.Len(t, vectors, len(all))
	for _, f := range all {
		name := wire.KindOf(f.header).String()
		if f.header == short.header {
			name += "-short"
		}
		t.Run(name, func(t *testing.T) {
			r := newRig()
			require.True(t, r.send(f) && r.Flush())
			assert.Equal(t, vectors[name], r.wire.written)
			require.NoError(t, r.feed(vectors[name]))
			requireFrames(t, []frame{f}, r.got)
		})
	}
}
