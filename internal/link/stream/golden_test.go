package stream

import (
	"encoding/binary"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/rma"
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
		t.Run(name, func(t *testing.T) { requireVector(t, vectors[name], f) })
	}
}

func requireVector(t *testing.T, vector []byte, f frame) {
	t.Helper()
	r := newRig()
	require.True(t, r.send(f) && r.Flush())
	assert.Equal(t, vector, r.wire.written)
	require.NoError(t, r.feed(vector))
	requireFrames(t, []frame{f}, r.got)
}

func TestGoldenFramesOfCallsAndRemoteMemory(t *testing.T) {
	const call, handler, request, region, offset = 9, 7, 258, 5, 4096
	envelope := uint64(wire.EnvelopeOf(handler, 2, 1500*time.Millisecond))
	var active, reply frame
	active.header, active.body = (&wire.Announcement{
		Transfer: 258, Scope: wire.ActiveScope, Tag: call, Immediate: envelope, Size: 100_000, Header: []byte("hd"), Key: []byte("rk"),
	}).Frame(nil)
	reply.header, reply.body = (&wire.Announcement{Transfer: 258, Scope: wire.ReplyScope, Tag: call, Size: 100_000}).Frame(nil)
	key := rma.Key{Owner: 0x0123456789abcdef, Number: region, Secret: 0x6162636465666768, Len: 100_000, Writable: true}
	swap := wire.AtomicRequest{Operand: 11, Expected: 10, Update: rma.UpdateOf(rma.CompareAndSwap, rma.Int32)}
	opened, keys := wire.Opening{Misalignment: 4, Keys: [2][]byte{[]byte("rk"), []byte("wk")}}.Answer(nil)
	all := map[string]frame{
		"active":          {wire.Header(wire.Active, 0, call, envelope), []byte("hddata")},
		"announce-active": active,
		"reply":           {wire.Header(wire.Reply, 0, call, 0), []byte("data")},
		"announce-reply":  reply,
		"fail":            {wire.Header(wire.Fail, 0, call, 0), []byte("why")},
		"cancel-call":     {wire.Header(wire.CancelCall, 0, call, 1), nil},
		"lookup":          {wire.Header(wire.Lookup, 0, handler, 0), nil},
		"found":           {wire.Header(wire.Found, 0, handler, 1), nil},
		"dequeued":        {wire.Header(wire.Dequeued, 0, 1<<19, 0), nil},
		"open":            {wire.Header(wire.Open, request, 0, 0), key.Marshal()},
		"put":             {wire.Header(wire.Put, region, offset, uint64(wire.PutWordOf(3, rma.Increment))), binary.LittleEndian.AppendUint64(nil, 1)},
		"get":             {wire.Header(wire.Get, request, region, offset), binary.LittleEndian.AppendUint64(nil, 2000)},
		"atomic":          {wire.Header(wire.Atomic, request, region, offset), swap.Append(nil)},
		"data":            {wire.Header(wire.Data, request, 1996, 0), []byte("part")},
		"answer":          {wire.Header(wire.Answer, request, uint64(wire.Done), opened), keys},
		"detach":          {wire.Header(wire.Detach, region, 0, 0), nil},
		"revoked":         {wire.Header(wire.Revoked, region, 3, 0), nil},
		"wake":            {wire.Header(wire.Wake, region, 0, 0), nil},
	}

	vectors := golden.Vectors(t, "active.hex")
	maps.Copy(vectors, golden.Vectors(t, "remote.hex"))
	require.Len(t, vectors, len(all))
	for name, f := range all {
		t.Run(name, func(t *testing.T) { requireVector(t, vectors[name], f) })
	}
}

func TestGoldenFramesOfResuming(t *testing.T) {
	const count, transfer = 1000, 258
	all := map[string]frame{
		"ack":           {wire.Header(wire.Ack, 0, count, 1), nil},
		"resume":        {wire.Header(wire.Resume, 0, count, transfer+1), nil},
		"regrant":       {wire.Header(wire.Regrant, transfer, 4096, 100_000), nil},
		"stop-received": {wire.Header(wire.Stop, transfer, uint64(wire.Received), 0), nil},
	}
	vectors := golden.Vectors(t, "resume.hex")
	require.Len(t, vectors, len(all))
	for name, f := range all {
		t.Run(name, func(t *testing.T) { requireVector(t, vectors[name], f) })
	}
}
