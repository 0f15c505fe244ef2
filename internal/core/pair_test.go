//go:build !race

package core

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/tagwire/tagwire/internal/progress"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/rndv"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

const (
	testBudget = 1 << 20
	testPiece  = 128
)

var (
	testMessage = bytes.Repeat([]byte{1, 2, 3, 4}, 2*testPiece/4)

	errCut        = errors.New("the link is cut")
	errStrayWrite = errors.New("the sender wrote to a buffer whose receive had ended")
)

// A setup is what stays the same during a search.
type setup struct {
	protocol rndv.Protocol
	room     int  // frames that the link holds in each direction
	faulty   bool // reads and writes fail
	calm     bool // nobody aborts, and the link is never cut
	bulk     bool // pieces go on a path of their own
	mover    bool // reads and writes go on in the background
	evicts   bool // and a write key can be taken back by force

	// These are flaws, to show that the search finds them.
	loses     wire.Kind // the link drops frames of this kind
	skipsWait bool      // a cancelled receive does not wait for the writer to stop
}

// A pair is two real sessions. Nothing in it happens but by a test's call.
type pair struct {
	setup
	sender, receiver end

	send, receive        result
	r                    *receive
	source, target       []byte
	cancelled, abandoned bool // the receive
	cut, broken          bool // broken: by a cut or an abort
	misuse               error
}

// A result follows an operation.
type result struct {
	op          *request.Op
	begun, done bool
	err         error
}

// collect takes the operation's result, if it has one now.
func (r *result) collect() {
	if r.pending() && !r.op.Handle().Pending() {
		_, r.err = r.op.Collect()
		r.done = true
	}
}

func (r *result) pending() bool   { return r.begun && !r.done }
func (r *result) succeeded() bool { return r.done && r.err == nil }

// An end is one side of a pair, and the link that its session uses.
type end struct {
	session *Session
	pair    *pair
	other   *end
	to      tl.Receiver
	inbox   []frame
	loose   []frame // pieces on the bulk channel, which may come at any time
	exposed bool
	evicted bool
	closed  bool
	adapter adapter
	closing func() // closes the link and ends the session's release; nil unless that is due
}

// run makes the closing of the link an event of its own.
func (e *end) run(slow, then func()) { e.closing = func() { slow(); then() } }
func (*end) wait()                   {}

func (e *end) finishClosing() {
	if closing := e.closing; closing != nil {
		e.closing = nil
		closing()
	}
}

// newPair is called with the engine's lock, which keeps its goroutine out.
func newPair(engine *progress.Engine, s setup) *pair {
	p := &pair{setup: s, source: slices.Clone(testMessage), target: make([]byte, len(testMessage))}
	p.sender, p.receiver = end{pair: p, other: &p.receiver}, end{pair: p, other: &p.sender}
	for _, e := range p.ends() {
		w := newWorker(engine, Config{PieceSize: testPiece, Protocol: s.protocol, UnexpectedLimit: testBudget, Logger: slog.New(slog.DiscardHandler)})
		w.background = e
		e.session = w.Open(tagmatch.PeerIDFrom(1))
		var link tl.Link = e
		if s.bulk {
			link = &bulkEnd{end: e}
		}
		if s.mover {
			link = backgroundEnd{e}
		}
		// With these costs, the automatic protocol has both sides copy a half.
		costs := tl.Costs{Latency: time.Nanosecond, Bandwidth: 1e6, MaxBody: tl.MinBody, OneSidedBandwidth: 1e12, OneSidedCopies: true}
		e.session.Attach(Attachment{Link: link, Costs: costs})
	}
	for _, e := range p.ends() {
		e.session.primary.Poll() // the first credit
	}
	return p
}

func (p *pair) ends() [2]*end { return [2]*end{&p.sender, &p.receiver} }

// due reports whether an engine would poll the session.
func (e *end) due() bool {
	sess := e.session
	return sess.primary != nil &&
		(len(e.inbox) > 0 || e.adapter.over() || e.other.closed || e.pair.cut || sess.work && (!sess.blocked || len(e.other.inbox) < e.pair.room))
}

func (e *end) Start(r tl.Receiver) { e.to = r }
func (e *end) Arm() bool           { return false }
func (e *end) Close() error {
	e.closed, e.inbox, e.loose, e.adapter = true, nil, nil, adapter{}
	return nil
}

func (e *end) Send(h tl.Header, body []byte) bool {
	if e.pair.cut || len(e.other.inbox) >= e.pair.room {
		return false
	}
	if !e.other.closed && wire.KindOf(h) != e.pair.loses {
		e.other.inbox = append(e.other.inbox, frame{h, slices.Clone(body)})
	}
	return true
}

type bulkEnd struct {
	*end
	sent uint64
}

func (e *bulkEnd) FlushBulk() uint64 { return e.sent }

func (e *bulkEnd) SendBulk(h tl.Header, body []byte) bool {
	if !e.other.closed {
		e.other.loose = append(e.other.loose, frame{h, slices.Clone(body)})
	}
	e.sent++
	return true
}

// overtake puts a loose piece ahead of every other frame.
func (e *end) overtake(i int) {
	e.inbox = slices.Insert(e.inbox, 0, e.loose[i])
	e.loose = slices.Delete(e.loose, i, i+1)
}

// Poll delivers one frame.
func (e *end) Poll() (bool, error) {
	switch {
	case e.pair.cut:
		return false, errCut
	case len(e.inbox) > 0:
		f := e.inbox[0]
		e.inbox = e.inbox[1:]
		e.to.Deliver(f.header, f.body)
		return true, nil
	case e.other.closed:
		return false, io.EOF
	}
	return false, nil
}

func (e *end) Expose(key []byte, _ mem.Buffer, _ tl.Access) ([]byte, bool) {
	e.exposed = true
	return append(key, 1), true
}

func (e *end) Revoke([]byte) (finish func() error) {
	e.exposed = false
	return nil
}

func (*end) MaxTransferLen() int        { return tl.MaxCopy }
func (*end) StopTransfer(tl.Completion) {}

func (e *end) StartTransfer(t tl.Transfer, _ tl.Completion) (pending bool, err error) {
	if t.Access == tl.ReadAccess {
		return false, e.read(t.Local, t.LocalOffset, t.Len)
	}
	return false, e.write(t.Local, t.LocalOffset, t.Len)
}

// read gives rubbish once the key is revoked, as the buffer's next use might.
func (e *end) read(dst mem.Buffer, offset, n int) error {
	switch {
	case e.pair.faulty:
		return errCut
	case e.other.exposed:
		dst.CopyIn(e.pair.source[offset:][:n], offset)
	default:
		dst.CopyIn(make([]byte, n), offset)
	}
	return nil
}

func (e *end) write(src mem.Buffer, offset, n int) error {
	p := e.pair
	if p.faulty || e.other.closed || e.other.evicted {
		return errCut
	}
	if !e.other.exposed || p.receive.done {
		p.misuse = cmp.Or(p.misuse, errStrayWrite)
	}
	src.CopyOut(p.target[offset:][:n], offset)
	return nil
}
