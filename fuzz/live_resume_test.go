package fuzz

import (
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/fuzz/internal/script"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/worker"
)

// The moves that FuzzLiveResume adds.
const (
	peerReconnects = moveCount + iota
	peerAcks
	peerSendsResumeKind // sends an Ack, a Resume or a Regrant with any small numbers
	resumeMoveCount
)

// replaceableLane is the self lane, but for a worker that takes it for a network.
var replaceableLane = sync.OnceValue(func() string {
	drivers := tl.Drivers()
	self := drivers[slices.IndexFunc(drivers, func(d tl.Driver) bool { return d.Name == "self" })]
	tl.Register(tl.Driver{Name: "replaceable", Open: self.Open})
	return "replaceable"
})

// The built-in lanes that reconnect and run everywhere have no keys.
func TestResumingOnALaneWithKeys(t *testing.T) {
	can := probe(t, replaceableLane())
	require.True(t, can.exposes)
	for _, c := range resumeChecks() {
		if c.needs(can) {
			t.Run(c.name(), func(t *testing.T) { c.run(t, can, false) })
		}
	}
}

// FuzzLiveResume is FuzzLiveWorker for a session whose link the peer replaces at will.
func FuzzLiveResume(f *testing.F) {
	answers := slices.Repeat([]byte{peerAnswers, 0}, 6)
	in := slices.Concat([]byte{userReceives, 5, peerAnnounces, 13}, answers)
	out := slices.Concat([]byte{userSends, 5, peerSendsEager, 2, peerAcks, 1}, answers)
	for form := range byte(3) {
		for _, moves := range [][]byte{in, out} {
			for _, at := range []int{2, 4, 8} {
				f.Add(form, slices.Concat(moves[:at], []byte{peerReconnects, form}, moves[at:]))
			}
			f.Add(form, slices.Concat(moves[:4], []byte{userCancels, 0, peerReconnects, 0, peerSpoils, 9}, moves[4:]))
			f.Add(form, slices.Concat(moves[:4], []byte{peerSendsResumeKind, 64 + form}, moves[4:]))
		}
	}
	f.Fuzz(func(t *testing.T, form byte, moves []byte) {
		before := allocated()
		s := newFixture(t, abilities{lane: replaceableLane()}, worker.WithSetting("TAGWIRE_RECONNECT", "on"),
			worker.WithSetting("TAGWIRE_RENDEZVOUS", []string{"pieces", "read", "write"}[form%3]))
		stillServed := s.addBystander()
		s.offerToReconnect()
		s.connect()
		g := &resumeGame{game: game{fixture: s, idle: s.worker.IRecv(nil, tagmatch.Tag(neverTag))}}
		g.noteOwn = g.noteResumed
		for move := range slices.Chunk(moves[:min(len(moves)&^1, 128)], 2) {
			g.play(move[0]%resumeMoveCount, move[1])
			g.settle()
			if g.endpoint.Context().Err() != nil { // the peer may have no link left to play on
				break
			}
		}
		g.link.Send(frame{Kind: script.Abort})
		g.requireKind(g.requireEnd())
		g.finish()
		stillServed()
		require.Less(t, allocated()-before, uint64(64<<20), "bytes allocated")
	})
}

// maxCuts keeps the memory that new links take within the fuzzer's limit.
const maxCuts = 6

type resumeGame struct {
	game
	sizes []uint64 // of the worker's announcements
	cuts  int
}

func (g *resumeGame) play(move, arg byte) {
	switch move {
	case peerReconnects:
		g.reconnect(arg&1 != 0)
	case peerAcks:
		g.send(frame{Kind: script.Ack, W1: g.link.Received, W2: uint64(arg & 1)})
	case peerSendsResumeKind:
		g.strayed = true
		g.send(frame{Kind: script.Ack + script.Kind(arg&3%3), T: uint64(arg >> 2 & 1), W1: uint64(arg >> 3 & 7), W2: uint64(arg >> 6)})
	default:
		g.game.play(move, arg)
	}
}

// reconnect replaces the link. Unless hangsUp is set, the worker still has the old one.
func (g *resumeGame) reconnect(hangsUp bool) {
	if g.cuts == maxCuts {
		return
	}
	g.cuts++
	old := g.link
	if hangsUp {
		old.Close()
	}
	link := g.peer.Redial(g.address)
	if link == nil {
		require.True(g, g.strayed, "the worker has ended the session")
		g.requireKind(g.requireEnd())
		return
	}
	old.Close()
	g.link = link
	_, resumed := link.TakeOver(old, g.announcements)
	require.True(g, resumed || g.strayed, "the worker has dropped the new link")

	g.due = slices.DeleteFunc(g.due, func(f frame) bool { return !f.Kind.Sequenced() })
	for number, size := range g.sizes {
		g.due = append(g.due, frame{Kind: script.Regrant, T: uint64(number), W1: size / 2, W2: size})
	}
}

func (g *resumeGame) noteResumed(f frame) (dealtWith bool) {
	t := transfer{number: f.T}
	switch f.Kind {
	case script.Announce:
		g.sizes = append(g.sizes, f.Size())
	case script.Regrant:
		g.due = append(g.due, t.pieces(f.W1, f.W2)...)
	case script.Piece, script.Finish:
		if f.Kind == script.Finish || f.W1+uint64(len(f.Body)) == g.sizes[f.T] {
			g.due = append(g.due, t.control(script.Stop, script.Received, 0))
		}
	}
	return false
}
