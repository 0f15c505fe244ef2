package fuzz

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/fuzz/internal/script"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// The moves that FuzzLiveServices adds to those of a game.
const (
	userCalls = moveCount + iota
	userNotifies
	userPuts
	userGets
	userBlocks // in an atomic or a flush
	userClosesRegion
	peerSendsActive
	peerAccesses
	peerServes // sends the next frame that answers a request
	peerSendsNewKind
	serviceMoveCount
)

// FuzzLiveServices is FuzzLiveWorker for a worker that has handlers and regions, and that
// calls the peer and reaches its memory.
func FuzzLiveServices(f *testing.F) {
	answers := bytes.Repeat([]byte{peerAnswers, 0}, 8)
	calls := slices.Concat([]byte{userCalls, 2, userCalls, 45, userNotifies, 4}, answers, answers)
	handlers := slices.Concat([]byte{peerSendsActive, 2, peerSendsActive, 0x4d, peerSendsActive, 0x5a, peerSendsActive, 0x55}, answers)
	accesses := slices.Concat([]byte{userPuts, 4, userGets, 5, userBlocks, 0, userBlocks, 1}, bytes.Repeat([]byte{peerServes, 0}, 6))
	serves := []byte{peerAccesses, 4, peerAccesses, 13, peerAccesses, 0x16, peerAccesses, 0x1e, peerAccesses, 0x2d, userClosesRegion, 0, peerAccesses, 2}
	for i, moves := range [][]byte{calls, handlers, accesses, serves} {
		f.Add(byte(i), moves)
		f.Add(byte(i), slices.Concat(moves[:4], []byte{userCancels, 0, peerSendsNewKind, 3 + 16}, moves[4:]))
		for _, spoil := range []byte{0, 9, 26, 73, 44, 7} {
			f.Add(spoil, slices.Concat(moves[:6], []byte{peerSpoils, spoil}, moves[6:]))
		}
	}
	f.Fuzz(func(t *testing.T, form byte, moves []byte) {
		before := allocated()
		s := newFixture(t, abilities{lane: "self"},
			worker.WithSetting("TAGWIRE_RENDEZVOUS", []string{"pieces", "read", "write"}[form%3]), worker.WithMaxHandlers(2))
		stillServed := s.addBystander()
		s.connect()
		g := newServiceGame(s)
		for move := range slices.Chunk(moves[:min(len(moves)&^1, 128)], 2) {
			g.play(move[0]%serviceMoveCount, move[1])
			g.settle()
		}
		g.finish()
		stillServed()
		require.Less(t, allocated()-before, uint64(64<<20), "bytes allocated")
	})
}

type serviceGame struct {
	game
	remote  *endpoint.Remote
	regions [2]region // one that is writable, and one that is not
	memory  [2][]byte // of those. It is zero outside them, and wholly so once they have closed
	calls   uint64    // that the peer has made
	answers []frame   // that are due, in order
	blocked []func() error
}

func newServiceGame(s *fixture) *serviceGame {
	g := &serviceGame{game: game{fixture: s, idle: s.worker.IRecv(nil, tagmatch.Tag(neverTag))}, remote: s.openRemote()}
	g.noteOwn = g.noteService
	s.addHandlers()
	for i, access := range []worker.Access{worker.ReadWrite, worker.ReadOnly} {
		g.memory[i] = make([]byte, guard+regionLen+guard)
		g.regions[i] = s.openRegion(g.memory[i][guard:][:regionLen], access)
	}
	return g
}

func (g *serviceGame) play(move, arg byte) {
	n := lengths[arg%8]
	switch move {
	case userCalls:
		op := g.newOperation(n, true)
		op.request = g.endpoint.ICall(peersHandler, message(int(arg)), mem.Of(message(lengths[arg>>3%8])), mem.Of(op.buffer))
	case userNotifies:
		op := g.newOperation(n, false)
		op.request = g.endpoint.INotify(peersHandler+uint16(arg>>7), nil, mem.Of(op.buffer))
	case userPuts:
		op := g.newOperation(n, false)
		op.request = g.remote.IPut(int(arg), mem.Of(op.buffer))
	case userGets:
		op := g.newOperation(n, true)
		op.request = g.remote.IGet(int(arg), mem.Of(op.buffer))
	case userBlocks:
		g.blocked = append(g.blocked, g.inBackground(func() error {
			if arg%2 == 0 {
				return g.remote.Flush(g.ctx)
			}
			_, err := g.remote.FetchAdd(g.ctx, 0, 1)
			return err
		}))
	case userClosesRegion:
		g.closeRegion(int(arg % 2))
	case peerSendsActive:
		g.sendActive(uint64(echoes+arg>>3%4), n, arg&0x40 != 0, arg&0x20 != 0 || n > tl.MinBody)
	case peerAccesses:
		g.access(g.regions[arg>>5%2], arg>>3%4, uint64(n), arg&0x40 != 0)
	case peerServes:
		if len(g.answers) > 0 {
			g.send(g.answers[0])
			g.answers = g.answers[1:]
		}
	case peerSendsNewKind:
		g.strayed = true
		f := frame{Kind: script.Active + script.Kind(arg%16), W1: uint64(arg >> 4 & 3), W2: uint64(arg >> 6 & 1)}
		if f.Kind >= script.Open {
			f.T = []uint64{1, peersRegion}[arg>>7]
		}
		g.send(f)
	default:
		g.game.play(move, arg)
	}
}

func (g *serviceGame) sendActive(handler uint64, n int, isCall, announced bool) {
	var call uint64
	if isCall {
		g.calls++
		call = g.calls
	}
	if announced {
		g.send(g.announceActive(handler, call, "head", uint64(n)))
	} else {
		g.send(active(handler, call, "head", string(message(n))))
	}
}

// access sends a legal frame for the first or the last bytes of a region, so that a small
// change to it reaches the guard.
func (g *serviceGame) access(r region, how byte, n uint64, atStart bool) {
	update := byte(script.Add + script.Uint64)
	if r.key.Writable == 0 {
		update, how = script.Load+script.Uint64, max(how, 1)
	}
	if how == 2 {
		n = 8
	}
	offset := regionLen - n
	if atStart {
		offset = 0
	}
	switch how {
	case 0:
		g.send(g.put(r, offset, script.Bytes, message(int(n))))
	case 1:
		g.send(g.get(r, offset, n))
	case 2:
		g.send(g.atomic(r, offset, update, 1<<64-1, 0))
	default:
		g.send(g.request(script.Open, 0, 0, r.key.Bytes()))
	}
}

// noteService notes what the worker waits for because of a frame that a plain game does not know.
func (g *serviceGame) noteService(f frame) bool {
	switch {
	case f.Kind == script.Lookup:
		g.due = append(g.due, frame{Kind: script.Found, W1: f.W1, W2: 1 - (f.W1 - peersHandler)})
	case f.Kind == script.Active && f.W1 != 0:
		g.due = append(g.due, frame{Kind: script.Reply, W1: f.W1, Body: message(33)})
	case f.Kind == script.Announce && f.Scope() == script.ActiveScope:
		g.due = append(g.due, transfer{number: f.T}.control(script.Grant, 0, f.Size()))
		if f.W1 != 0 {
			g.send(g.announcementIn(script.ReplyScope, f.W1, 2000, ""))
		}
	case f.Kind == script.Get:
		data, half := message(int(f.GetLen())), f.GetLen()-min(f.GetLen()/2, tl.MinBody)
		if half > 0 {
			g.answers = append(g.answers, frame{Kind: script.Data, T: f.T, Body: data[:half]})
		}
		g.answers = append(g.answers, frame{Kind: script.Answer, T: f.T, Body: data[half:]})
	case f.Kind == script.Atomic:
		g.answers = append(g.answers, frame{Kind: script.Answer, T: f.T})
	default:
		return false
	}
	return true
}

func (g *serviceGame) closeRegion(i int) {
	r := &g.regions[i]
	if r.Region == nil {
		return
	}
	require.NoError(g, r.Close(g.ctx))
	r.Region = nil
	if r.key.Writable == 1 {
		clear(r.data)
	}
}

func (g *serviceGame) finish() {
	g.game.finish()
	for _, result := range g.blocked {
		g.requireKind(result())
	}
	for i, memory := range g.memory {
		g.closeRegion(i)
		require.True(g, bytes.Equal(make([]byte, len(memory)), memory), "memory was written outside a region, in a read-only one, or after Close")
	}
}
