package fuzz

import (
	"context"
	"math"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/fuzz/internal/script"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// regionTranscripts are legal uses of remote memory.
func regionTranscripts() []check {
	return []check{
		connected("legal", "puts and gets", playPutsAndGets),
		connected("legal", "atomics", playAtomics),
		connected("legal", "wrong keys and Detach", playWrongKeys),
		connected("legal", "a region closes", playRegionCloses),
		connected("legal", "the most requests", playMostRequests),
		connected("legal", "a region gate", playRegionGate).onlyIf(maps),
		connected("legal", "the worker accesses a region", playWorkerAccesses),
		connected("legal", "Revoked loses no put", playRevoked(1, nil)),
		connected("legal", "Revoked loses a put", playRevoked(0, endpoint.ErrNoRegion)),
	}
}

func playPutsAndGets(s *fixture) {
	r := s.openRegion(make([]byte, regionLen+3)[3:], worker.ReadWrite)
	require.EqualValues(s, 3, r.opened.W2%8, "the region's address modulo 8")
	s.link.Send(s.put(r, regionLen-1024, script.Bytes, message(1024)), s.put(r, regionLen, script.Bytes, nil))
	s.ask(s.get(r, regionLen-1024, 1024), script.Done, 0, message(1024))

	get := s.get(r, 1, regionLen-1)
	s.link.Send(get)
	var got []byte
	for len(got) < regionLen-1 {
		f := s.link.ExpectKind(script.Data)
		require.Equal(s, frame{Kind: script.Data, T: get.T, W1: uint64(len(got)), Body: f.Body}, f)
		got = append(got, f.Body...)
	}
	s.link.Expect(frame{Kind: script.Answer, T: get.T})
	require.Equal(s, append(make([]byte, regionLen-1025), message(1024)...), got)
}

func playAtomics(s *fixture) {
	r := s.openRegion(make([]byte, regionLen), worker.ReadWrite)
	const minus2 = 1<<32 - 2
	s.link.Send(s.put(r, 8, script.Add+script.Uint64, script.Words(6, math.Float64bits(1.5))))
	for _, step := range []struct {
		offset                 uint64
		update                 byte
		operand, expected, old uint64
	}{
		{8, script.Multiply + script.Int64, 2, 0, 6},
		{8, script.Or + script.Uint64, 5, 0, 12},
		{8, script.And + script.Uint64, 7, 0, 13},
		{8, script.Xor + script.Uint64, 6, 0, 5},
		{8, script.CompareAndSwap + script.Uint64, 9, 4, 3},
		{8, script.CompareAndSwap + script.Uint32, 9, 3, 3},
		{8, script.Min + script.Int32, minus2, 0, 9},
		{8, script.Max + script.Uint32, 1, 0, minus2},
		{8, script.Replace + script.Float32, 1, 0, minus2},
		{16, script.Add + script.Float64, math.Float64bits(1), 0, math.Float64bits(1.5)},
		{16, script.Load + script.Uint64, 0, 0, math.Float64bits(2.5)},
	} {
		s.ask(s.atomic(r, step.offset, step.update, step.operand, step.expected), script.Done, step.old, nil)
	}
	s.ask(s.get(r, 0, 16), script.Done, 0, script.Words(0, 1))
}

func playWrongKeys(s *fixture) {
	r := s.openRegion(message(regionLen), worker.ReadOnly)
	s.link.Send(s.get(r, 0, 8), frame{Kind: script.Detach, T: r.key.Number})
	s.link.Expect(frame{Kind: script.Answer, T: 1, Body: message(8)})
	for _, spoil := range []func(*script.RegionKey){
		func(k *script.RegionKey) { k.Owner ^= 2 },
		func(k *script.RegionKey) { k.Number++ },
		func(k *script.RegionKey) { k.Secret++ },
		func(k *script.RegionKey) { k.Len++ },
		func(k *script.RegionKey) { k.Writable = 1 },
	} {
		key := r.key
		spoil(&key)
		s.ask(s.request(script.Open, 0, 0, key.Bytes()), script.NoRegion, 0, nil)
	}
	s.requireUnreachable(r)
	require.Equal(s, message(regionLen), r.data)
}

// requireUnreachable checks the answers for a region that the peer does not have open.
func (s *fixture) requireUnreachable(r region) {
	s.Helper()
	s.link.Send(s.put(r, 0, script.Bytes, []byte("lost")))
	for _, kind := range []script.Kind{script.Detach, script.Revoked, script.Wake} {
		s.link.Send(frame{Kind: kind, T: r.key.Number})
	}
	s.ask(s.atomic(r, 0, script.Add+script.Uint64, 1, 0), script.NoRegion, 0, nil)
	s.ask(s.get(r, 0, 8), script.NoRegion, 0, nil)
}

func playRegionCloses(s *fixture) {
	r, other := s.openRegion(make([]byte, 8), worker.ReadWrite), s.openRegion(make([]byte, 8), worker.ReadWrite)
	s.link.Send(s.put(r, 0, script.Bytes, message(8)), s.put(other, 0, script.Bytes, message(8)))
	s.link.Sync()
	closed := s.inBackground(func() error { return r.Close(s.ctx) })
	s.link.Expect(frame{Kind: script.Revoked, T: r.key.Number, W1: 2})
	s.requireUnreachable(r)
	s.ask(s.request(script.Open, 0, 0, r.key.Bytes()), script.NoRegion, 0, nil)
	s.ask(s.get(other, 0, 8), script.Done, 0, message(8))
	require.NoError(s, closed())
	require.Equal(s, message(8), r.data)
}

func playMostRequests(s *fixture) {
	r := s.openRegion(make([]byte, 8), worker.ReadWrite)
	var requests []frame
	for range script.MaxRequests {
		requests = append(requests, s.atomic(r, 0, script.Add+script.Uint64, 1, 0))
	}
	s.link.Send(requests...)
	for i, f := range requests {
		s.link.Expect(frame{Kind: script.Answer, T: f.T, W2: uint64(i)})
	}
}

func playRegionGate(s *fixture) {
	const open, writers, watched = 0, 4, 8
	r := s.openRegion(s.buffer(regionLen), worker.ReadWrite)
	var parts [][]byte
	first, second := r.opened.OpenedKeys()
	for _, key := range [][]byte{first, second} {
		part, unmap, err := s.link.Mapper.Map(key)
		require.NoError(s, err)
		defer unmap()
		parts = append(parts, part)
	}
	data, gate := parts[0], parts[1]
	require.Equal(s, []int{regionLen, 12}, []int{len(data), len(gate)})
	require.EqualValues(s, 1, gate[open])

	gate[watched] = 0
	waited := s.inBackground(func() error {
		_, err := r.Wait(s.ctx, 0, 1)
		return err
	})
	for gate[watched] == 0 {
		s.link.Sync()
		require.NoError(s, s.ctx.Err(), "the owner never watches the gate")
	}
	data[0], gate[watched] = 1, 0
	s.link.Send(frame{Kind: script.Wake, T: r.key.Number})
	require.NoError(s, waited())

	gate[writers] = 1
	ended, cancel := context.WithCancel(s.ctx)
	cancel()
	require.ErrorIs(s, r.Close(ended), endpoint.ErrBufferLost)
	require.Zero(s, gate[open])
	gate[writers] = 0
	require.NoError(s, r.Close(s.ctx))
}

func playWorkerAccesses(s *fixture) {
	remote := s.openRemote()
	result := s.inBackground(func() error { return remote.PutSignal(s.ctx, 16, []byte("data"), 8) })
	s.link.Expect(frame{Kind: script.Put, T: peersRegion, W1: 16, W2: 1 << 8, Body: []byte("data")})
	s.link.Expect(frame{Kind: script.Put, T: peersRegion, W1: 8, W2: 2<<8 + script.Add + script.Uint64, Body: script.Words(1)})
	require.NoError(s, result())
	result = s.inBackground(func() error { return remote.Flush(s.ctx) })
	s.link.Expect(frame{Kind: script.Get, T: 1, W1: peersRegion, Body: script.Words(0)})
	s.link.Send(frame{Kind: script.Answer, T: 1})
	require.NoError(s, result())

	dropped, got := make([]byte, 9), make([]byte, 9)
	cancelled, get := remote.IGet(0, mem.Of(dropped)), remote.IGet(3, mem.Of(got))
	s.link.ExpectKind(script.Get)
	s.link.Expect(frame{Kind: script.Get, T: 3, W1: peersRegion, W2: 3, Body: script.Words(9)})
	cancelled.Cancel()
	s.requireFailure(cancelled, context.Canceled)
	for _, request := range []uint64{2, 3} {
		s.link.Send(frame{Kind: script.Data, T: request, Body: []byte("some")}, frame{Kind: script.Answer, T: request, Body: []byte(" more")})
	}
	s.requireSuccess(get)
	require.Equal(s, [][]byte{make([]byte, 9), []byte("some more")}, [][]byte{dropped, got})

	var old int32
	result = s.inBackground(func() (err error) {
		old, err = endpoint.CompareAndSwap[int32](s.ctx, remote, 4, -1, 2)
		return err
	})
	s.link.Expect(frame{Kind: script.Atomic, T: 4, W1: peersRegion, W2: 4, Body: append(script.Words(2, 1<<32-1), script.CompareAndSwap+script.Int32)})
	s.link.Send(frame{Kind: script.Answer, T: 4, W2: 1<<32 - 3})
	require.NoError(s, result())
	require.EqualValues(s, -3, old)
	require.NoError(s, remote.Close(s.ctx))
	s.link.Expect(frame{Kind: script.Detach, T: peersRegion})
}

func playRevoked(lastApplied uint64, want error) func(*fixture) {
	return func(s *fixture) {
		remote := s.openRemote()
		put := remote.IPut(0, mem.Of(message(8)))
		s.link.ExpectKind(script.Put)
		s.requireSuccess(put)
		s.link.Send(frame{Kind: script.Revoked, T: peersRegion, W1: lastApplied})
		s.link.Sync()
		require.ErrorIs(s, remote.Flush(s.ctx), want)
		s.requireFailure(remote.IGet(0, mem.Of(make([]byte, 8))), endpoint.ErrNoRegion)
	}
}
