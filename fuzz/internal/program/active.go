package program

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/worker"
)

// The IDs of handlers.
const (
	OnGoroutine = iota + 1
	Inline
	Unregistered
)

// maxHandlers is low, so that messages wait for goroutines.
const maxHandlers = 3

// Conduct is what a handler does with a message.
type Conduct uint8

// The kinds of conduct. All but IgnoresData and Blocks first receive the data.
const (
	Replies Conduct = iota
	IgnoresData
	Fails
	Returns // without an answer
	Blocks  // until its context ends
)

func (c Conduct) String() string {
	return [...]string{"replies", "ignores the data", "fails", "returns", "blocks"}[c]
}

var errOnPurpose = errors.New("the handler fails on purpose")

// A handling is what the handlers have done with one message.
type handling struct {
	calls           int
	began, returned int   // ticks of the inbound clock
	trouble         error // from Recv or Reply
	excused         bool  // the end of the connection may have caused the trouble
	fault           error // what the handler was given is wrong
}

// inbound is the part of a run that handlers use. Its lock guards each handling too.
type inbound struct {
	mu       sync.Mutex
	clock    int
	messages map[int]*record // by the time started, which is in the header
}

func (r *run) addHandlers(at int) {
	handler := func(id uint16) worker.Handler {
		return func(ctx context.Context, m worker.Incoming) { r.handle(ctx, m, at, id) }
	}
	w := r.workers[at]
	if err := errors.Join(w.Handle(OnGoroutine, handler(OnGoroutine)), w.Handle(Inline, handler(Inline), worker.Inline())); err != nil {
		r.failf("%w", err)
	}
}

func (r *record) header() []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(r.started)), payload(r.started+2, r.HeaderLen-8)...)
}

func (r *record) replyBytes() []byte { return payload(r.started+1, r.ReplyLen) }

// replyRoom is too little for some replies.
func (r *record) replyRoom() int { return min(r.ReplyLen, 100_000) }

func (r *run) sendActive(op Op) {
	rec, e := r.beginWithBuffer(op), r.endpoints[op.At][op.Peer]
	rec.handling = new(handling)
	rec.buf.CopyIn(payload(rec.started, op.Size), 0)
	r.inbound.mu.Lock()
	if r.inbound.messages == nil {
		r.inbound.messages = map[int]*record{}
	}
	r.inbound.messages[rec.started] = rec
	r.inbound.mu.Unlock()

	header := rec.header()
	defer clear(header) // neither call may keep it
	if op.Kind == Notify {
		rec.request = e.INotify(op.Handler, header, rec.buf.Buffer)
		return
	}
	var err error
	rec.reply, err = newBuffer(op.Memory, rec.replyRoom())
	if err != nil {
		r.failf("%v: %w", op, err)
	}
	rec.request = e.ICall(op.Handler, header, rec.buf.Buffer, rec.reply.Buffer)
}

func (r *run) handle(ctx context.Context, m worker.Incoming, at int, id uint16) {
	in := &r.inbound
	in.mu.Lock()
	rec := in.messages[int(binary.LittleEndian.Uint64(m.Header()))]
	in.clock++
	rec.handling.calls++
	rec.handling.began = in.clock
	in.mu.Unlock()

	var fault, trouble error
	if rec.Peer != at || rec.Handler != id || m.Source() != r.ids[rec.At] || m.Len() != rec.Size || !bytes.Equal(m.Header(), rec.header()) {
		fault = errors.New("it came to the wrong handler, or with the wrong source, length or header")
	}
	if rec.Conduct != IgnoresData && rec.Conduct != Blocks {
		data := make([]byte, rec.Size)
		trouble = m.Recv(ctx, data)
		if trouble == nil && !bytes.Equal(data, payload(rec.started, rec.Size)) {
			fault = errors.New("its handler received the wrong bytes")
		}
	}
	switch {
	case trouble != nil || rec.Conduct == Returns:
	case rec.Conduct == Blocks:
		<-ctx.Done()
	case rec.Conduct == Fails:
		m.Fail(errOnPurpose)
	default:
		reply := slices.Clone(rec.replyBytes())
		trouble = m.Reply(ctx, reply)
		clear(reply) // Reply must have finished with it
	}

	in.mu.Lock()
	defer in.mu.Unlock()
	in.clock++
	rec.handling.returned, rec.handling.trouble, rec.handling.fault = in.clock, trouble, fault
}

// checkActiveBuffers is checkBuffer for an active message.
func (r *run) checkActiveBuffers(rec *record, status endpoint.Status) {
	if rec.Kind == Call && rec.filled() && (status.Len != rec.ReplyLen || !rec.reply.startsWith(rec.replyBytes()[:rec.replyRoom()])) {
		r.failf("%v: its reply, of %d bytes, is wrong", rec, status.Len)
	}
	if !rec.buf.startsWith(payload(rec.started, rec.Size)) {
		r.failf("%v: its data was written", rec)
	}
	rec.buf.repoison(rec.Size)
	rec.reply.repoison(rec.reply.Len())
}

// cancelBlockedCalls shows that cancelling a call is enough to free its handler.
func (r *run) cancelBlockedCalls() {
	for _, rec := range r.records {
		if rec.Conduct == Blocks && rec.pending() {
			r.cancelRecord(rec)
			r.env.quiesce()
		}
	}
	r.settle()
	r.await("the handlers to return", func() bool {
		r.inbound.mu.Lock()
		defer r.inbound.mu.Unlock()
		return !r.any(func(rec *record) bool { return rec.handling != nil && rec.handling.began > rec.handling.returned })
	})
	r.inbound.mu.Lock()
	defer r.inbound.mu.Unlock()
	for _, rec := range r.inbound.messages {
		rec.handling.excused = rec.handling.calls == 0 || r.closed.either(rec.At, rec.Peer) || r.broken(rec.At, rec.Peer)
	}
}
