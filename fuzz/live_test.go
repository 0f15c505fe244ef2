package fuzz

import (
	"bytes"
	"context"
	"errors"
	"runtime/metrics"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/fuzz/internal/script"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/worker"
)

// The moves of a game. Each takes two bytes of input: the move and its argument.
const (
	userReceives = iota
	userSends
	userCancels
	peerSendsEager
	peerAnnounces
	peerAnswers   // sends one of the frames that the worker is waiting for
	peerSendsKind // sends an empty frame of any kind
	peerSpoils    // changes a field of its next frame
	moveCount
)

// FuzzLiveWorker plays a worker's user and its peer at once. The peer knows which
// frames are due, so that short inputs reach deep states, and may spoil any of them.
func FuzzLiveWorker(f *testing.F) {
	in := []byte{userReceives, 5, peerAnnounces, 4, peerAnswers, 0, peerAnswers, 0, peerAnswers, 0}
	out := []byte{userSends, 4, peerAnswers, 0, peerAnswers, 0, peerSendsEager, 2, userReceives, 1}
	bye := []byte{peerSendsKind, byte(script.Bye), peerAnswers, 0}
	for form := range byte(3) {
		f.Add(form, slices.Concat(in, out, bye))
		f.Add(form, slices.Concat(in[:4], []byte{userCancels, 0, peerSpoils, 9}, in[4:], out))
		f.Add(form, slices.Concat(out[:2], []byte{peerSpoils, 46}, out[2:], in))
		f.Add(form, slices.Concat([]byte{peerAnnounces, 12}, in, out[:2], []byte{userCancels, 1}, out[2:]))
	}
	f.Fuzz(func(t *testing.T, form byte, moves []byte) {
		before := allocated()
		s := newFixture(t, abilities{lane: "self"},
			worker.WithSetting("TAGWIRE_RENDEZVOUS", []string{"pieces", "read", "write"}[form%3]))
		stillServed := s.addBystander()
		s.connect()
		g := game{fixture: s, idle: s.worker.IRecv(nil, tagmatch.Tag(neverTag))}
		for move := range slices.Chunk(moves[:min(len(moves)&^1, 128)], 2) {
			g.play(move[0]%moveCount, move[1])
			g.settle()
		}
		g.finish()
		stillServed()
		require.Less(t, allocated()-before, uint64(64<<20), "bytes allocated")
	})
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

const guard = 64 // bytes on each side of an operation's buffer

var (
	lengths = []int{0, 1, 33, tl.MinBody, 2000, size, 8, 100}
	edges   = []uint64{1, 2, 8, 256, size, 1 << 31, 1 << 40, 1 << 63, 1<<64 - 1, 1<<64 - 8}
)

// An operation is one of the user's. Its memory is zero outside its buffer, and
// wholly so once it has ended.
type operation struct {
	request                endpoint.Request
	memory, buffer         []byte
	requireReceive, waited bool
}

type game struct {
	*fixture
	idle       endpoint.Request // never completes; testing it drives the worker
	operations []*operation
	due        []frame
	corrupt    func(f *frame)
	// noteOwn, if set, sees each frame first, and reports whether it has dealt with it.
	noteOwn func(f frame) bool
	strayed bool // the peer may have broken a rule
}

// newOperation makes an operation's buffer, which holds a message unless it is to receive one.
func (g *game) newOperation(n int, receives bool) *operation {
	op := &operation{memory: make([]byte, n+2*guard), requireReceive: receives}
	op.buffer = op.memory[guard : guard+n]
	if !receives {
		copy(op.buffer, message(n))
	}
	g.operations = append(g.operations, op)
	return op
}

func (g *game) play(move, arg byte) {
	n := lengths[arg%8]
	switch move {
	case userReceives, userSends:
		op := g.newOperation(n, move == userReceives)
		if op.requireReceive {
			op.request = g.worker.IRecv(op.buffer, tagmatch.Tag(tag).From(g.endpoint.Peer()))
		} else {
			op.request = g.endpoint.ISend(tag, op.buffer)
		}
	case userCancels:
		if len(g.operations) > 0 {
			g.operations[int(arg)%len(g.operations)].request.Cancel()
		}
	case peerSendsEager:
		g.send(frame{Kind: script.Eager, W1: tag, Body: message(n)})
	case peerAnnounces:
		var key []byte
		if arg&8 != 0 && n > 0 {
			key = g.expose(message(n), tl.ReadAccess)
		}
		g.send(g.announcement(uint64(n), key))
	case peerAnswers:
		if len(g.due) > 0 {
			i := int(arg) % len(g.due)
			f := g.due[i]
			g.due = slices.Delete(g.due, i, i+1)
			g.send(f)
			if f.Kind == script.Grant && f.W1 > 0 {
				g.due = append(g.due, frame{Kind: script.Release, T: f.T, W1: f.W1 / 2})
			}
		}
	case peerSendsKind:
		g.strayed = true
		g.send(frame{Kind: script.Kind(arg % 16), T: uint64(arg >> 4 & 3), W1: uint64(arg >> 6)})
	case peerSpoils:
		edge := edges[int(arg/8)%len(edges)]
		g.corrupt = func(f *frame) {
			switch arg % 8 {
			case 0:
				f.T += edge
			case 1:
				f.W1 += edge
			case 2:
				f.W2 += edge
			case 3:
				f.Kind = script.Kind(arg / 8)
			case 4:
				f.Body = message(int(edge % 300))
			case 5:
				f.Body = script.AnnounceBody(edge, 0, nil)
			case 6:
				f.W1, f.W2 = edge, edge
			case 7:
				g.due = append(g.due, *f) // to be repeated
			}
		}
	}
}

func (g *game) send(f frame) {
	if g.corrupt != nil {
		g.corrupt(&f)
		g.corrupt, g.strayed = nil, true
	}
	g.link.Send(f)
}

// settle lets the worker react, notes what it then waits for, and collects results.
func (g *game) settle() {
	g.idle.Test()
	g.idle.Test()
	for g.link.Ready() {
		f, ok := g.link.Receive()
		if !ok {
			break
		}
		if g.noteOwn == nil || !g.noteOwn(f) {
			g.note(f)
		}
	}
	for _, op := range g.operations {
		if !op.waited && op.request.Test() {
			g.collect(op)
		}
	}
}

func (g *game) note(f frame) {
	t := transfer{number: f.T}
	switch f.Kind {
	case script.Announce:
		grant := t.control(script.Grant, 0, f.Size())
		if len(f.ReadKey()) > 0 {
			grant.W1, grant.Body = f.Size()/2, g.expose(make([]byte, f.Size()), tl.WriteAccess)
		}
		g.due = append(g.due, grant)
	case script.Grant:
		g.due = append(g.due, t.pieces(f.W1, f.W2)...)
		if f.W1 == 0 && len(f.Body) > 0 {
			g.due = append(g.due, t.control(script.Finish, 0, 0))
		}
	case script.Release:
		g.due = append(g.due, t.control(script.Finish, 0, 0))
	case script.Bye:
		g.due = append(g.due, frame{Kind: script.ByeAck})
	}
}

// requireKind checks that an error, if there is one, is of a kind that a peer or a cancellation can cause.
func (g *game) requireKind(err error) {
	kinds := []error{
		endpoint.ErrPeerFailed, endpoint.ErrPeerClosed, endpoint.ErrAborted, endpoint.ErrTruncated, context.Canceled,
		endpoint.ErrNoHandler, endpoint.ErrNoRegion,
	}
	if err != nil && !errors.As(err, new(*endpoint.HandlerError)) {
		require.True(g, slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }), "an error of no kind: %v", err)
	}
}

func (g *game) collect(op *operation) {
	status, err := g.await(op.request)
	g.requireKind(err)
	if !op.requireReceive {
		require.True(g, bytes.Equal(message(len(op.buffer)), op.buffer), "a send's buffer was written")
	} else if err == nil && !g.strayed {
		require.True(g, bytes.Equal(message(status.Len), op.buffer[:status.Len]), "a message was garbled")
	}
	clear(op.buffer)
	op.waited = true
}

// finish drops the link, which must end all that is left.
func (g *game) finish() {
	g.link.Close()
	cause := g.requireEnd()
	require.True(g, errors.Is(cause, endpoint.ErrPeerFailed) || errors.Is(cause, endpoint.ErrPeerClosed), "a cause of no kind: %v", cause)
	if !g.strayed {
		require.NotErrorIs(g, cause, endpoint.ErrProtocol)
	}
	for _, op := range g.operations {
		if !op.waited {
			g.collect(op)
		}
		require.True(g, bytes.Equal(make([]byte, len(op.memory)), op.memory), "memory was written outside a buffer, or after its call")
	}
}
