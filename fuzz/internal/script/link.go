package script

import (
	"errors"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/tl"
)

// A carrier moves frames. After Patience it fails with os.ErrDeadlineExceeded.
type carrier interface {
	// send returns once the frames have left.
	send(frames []Frame) error
	// receive waits for the next frame.
	receive() (Frame, error)
	close()
}

// A Link exchanges frames with a worker, and keeps count of the credit it is given.
type Link struct {
	// Credit is what the worker has given and Send has not used.
	Credit uint64
	// OneSided is nil unless the lane has keys.
	OneSided *Memory
	// Evicts is set if the lane may take a write key back by force.
	Evicts bool
	// Mapper is nil unless the lane maps regions.
	Mapper tl.Mapper
	// Received counts the sequenced frames that have come, on this link and those that it replaces.
	Received uint64
	// Kept has the sequenced frames that have been sent, if the peer can reconnect.
	Kept []Frame
	// Close drops the link without sending Bye or Abort.
	Close func()

	tb      testing.TB
	carrier carrier
	keeps   bool    // see Kept
	bulk    bool    // pieces have a path of their own
	early   []Frame // frames that NextPiece has read while it waited for a piece
}

func (p *Peer) newLink(c carrier) *Link {
	l := &Link{tb: p.tb, carrier: c, keeps: p.Hello.Features&Reconnects != 0, Close: sync.OnceFunc(c.close)}
	p.tb.Cleanup(l.Close)
	return l
}

// Send sends frames, and reports whether the link was there to take them.
func (l *Link) Send(frames ...Frame) bool {
	l.tb.Helper()
	for _, f := range frames {
		if f.Kind == Eager || f.Kind == Active || f.Kind == Reply {
			l.Credit -= min(l.Credit, Cost(len(f.Body)))
		}
		if l.keeps && f.Kind.Sequenced() {
			l.Kept = append(l.Kept, f)
		}
	}
	err := l.carrier.send(frames)
	require.NotErrorIs(l.tb, err, os.ErrDeadlineExceeded, "the worker takes no frames")
	return err == nil
}

// Receive waits for a frame of any kind. It reports false if the link has ended.
func (l *Link) Receive() (Frame, bool) {
	l.tb.Helper()
	if len(l.early) > 0 {
		f := l.early[0]
		l.early = l.early[1:]
		return f, true
	}
	f, err := l.carrier.receive()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		l.tb.Fatal("the worker neither sends a frame nor drops the link")
	}
	if f.Kind == Credit {
		l.Credit += f.W1
	}
	if err == nil && f.Kind.Sequenced() {
		l.Received++
	}
	return f, err == nil
}

// Ready reports whether Receive would return at once. It may report false when unsure.
func (l *Link) Ready() bool {
	d, ok := l.carrier.(*laneCarrier)
	return len(l.early) > 0 || ok && d.ready()
}

// Next returns the next frame, passing over those that may come at any time:
// heartbeats, Acks and top-ups.
func (l *Link) Next() Frame {
	l.tb.Helper()
	for {
		f, ok := l.Receive()
		require.True(l.tb, ok, "the worker has dropped the link")
		if !f.unsolicited() {
			return f
		}
	}
}

func (f Frame) unsolicited() bool {
	return f.Kind == Heartbeat || f.Kind == Ack || f.Kind == Credit && f.W2 == TopUp
}

// Expect checks the Next frame.
func (l *Link) Expect(want Frame) {
	l.tb.Helper()
	require.Equal(l.tb, want, l.Next())
}

// ExpectKind returns the Next frame, which must be of a kind.
func (l *Link) ExpectKind(kind Kind) Frame {
	l.tb.Helper()
	f := l.Next()
	require.Equal(l.tb, kind, f.Kind, "got %v", f)
	return f
}

// NextPiece returns the next piece. Where pieces have a path of their own, frames
// that overtake it are kept for later; elsewhere there must be none.
func (l *Link) NextPiece() Frame {
	l.tb.Helper()
	if !l.bulk {
		return l.ExpectKind(Piece)
	}
	var early []Frame
	f := l.Next()
	for ; f.Kind != Piece; f = l.Next() {
		early = append(early, f)
	}
	l.early = early
	return f
}

// Sync shows that the worker has taken every frame so far, is still there, and had
// nothing else to say. It sends an Ask, so it cannot follow Bye.
func (l *Link) Sync() {
	l.tb.Helper()
	l.Send(Frame{Kind: Ask})
	l.ExpectKind(Credit)
}

// ReadToEnd waits until the worker drops the link, and returns the kinds of the frames
// that Next would have given.
func (l *Link) ReadToEnd() []Kind {
	l.tb.Helper()
	var kinds []Kind
	for f, ok := l.Receive(); ok; f, ok = l.Receive() {
		if !f.unsolicited() {
			kinds = append(kinds, f.Kind)
		}
	}
	return kinds
}
