package core

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tl/mem"
)

var (
	errHandlerReturned = errors.New("the message's handler has returned, or the message was not given to one")
	errDataGone        = fault.Newf(endpoint.ErrCollected, "the message's data has been received already, or was dropped by Reply or Fail")
	errAnswered        = errors.New("Reply or Fail has been called already")
	errInlineDevice    = errors.New("an inline handler must not wait, so it cannot use a buffer on a device")
)

// An Incoming is an active message as its handler sees it. Records are used again, so it
// works only for the generation that it was made in. Its methods take the lock themselves.
type Incoming struct {
	message    *activeMessage
	generation uint64

	Session *Session
	Header  []byte
	Len     int
}

// lock returns the message with the lock held, or else an error.
func (in Incoming) lock(buf mem.Buffer) (*activeMessage, error) {
	if in.message == nil {
		return nil, errHandlerReturned
	}
	in.Session.worker.Lock()
	err := buf.Err()
	if in.message.generation != in.generation {
		err = errHandlerReturned
	} else if in.message.asTask && buf.OnDevice() {
		err = errInlineDevice
	}
	if err != nil {
		in.Session.worker.Unlock()
		return nil, err
	}
	return in.message, nil
}

// Recv receives the data.
func (in Incoming) Recv(ctx context.Context, buf mem.Buffer) error {
	m, err := in.lock(buf)
	if err != nil {
		return err
	}
	w, data := in.Session.worker, m.data
	defer w.Unlock()
	if data == nil {
		return errDataGone
	}
	m.data = nil
	if room, contiguous := buf.Bytes(); contiguous && !data.announced && data.err == nil && data.size <= len(room) {
		copyBody(room, data.data)
		w.release(data)
		return nil
	}
	r := w.scopes.active.newReceive()
	if r.prepare(&Receive{Buffer: buf}) {
		r.takeNow(data)
	} else {
		data.discard()
	}
	r.Await(forWait(ctx))
	_, err = r.Collect()
	return err
}

// Reply answers a call.
func (in Incoming) Reply(ctx context.Context, data mem.Buffer) error {
	m, err := in.lock(data)
	if err != nil {
		return err
	}
	sess, w := in.Session, in.Session.worker
	defer w.Unlock()
	if err := m.beginAnswer(); err != nil || m.call == 0 {
		return err
	}
	if !m.closeCall() {
		return sess.errorf("the reply is dropped: %w", m.ctx.cancelled())
	}
	reply := Send{Tag: m.call, Buffer: data}
	switch replies := w.scopes.replies; {
	case m.asTask:
		if !replies.sendUnqueued(sess, &reply) {
			reply.Buffer = mem.Of(packed(data))
			sess.activeIn.copied += data.Len()
			replies.StartSend(sess, &reply).Then(copiedReply{sess, data.Len()})
		}
	case !replies.TrySend(sess, &reply):
		err = replies.SendAndWait(forWait(ctx), sess, &reply)
	}
	if err != nil {
		sess.failCall(reply.Tag, fmt.Sprint("its reply was not sent: ", err))
		sess.process()
	}
	return err
}

// A copiedReply is that of an inline handler, which could not wait for it to leave.
type copiedReply struct {
	session *Session
	size    int
}

func (c copiedReply) Call(request.Status, error) {
	c.session.activeIn.copied -= c.size
	c.session.startHandlers()
}

// packed returns a copy of a buffer's bytes.
func packed(buf mem.Buffer) []byte {
	b := make([]byte, buf.Len())
	buf.CopyOut(b, 0)
	return b
}

// Fail answers a call with an error. It does nothing if the call has been answered.
func (in Incoming) Fail(cause error) {
	text := "it gave no reason"
	if cause != nil {
		text = cause.Error()
	}
	m, err := in.lock(mem.Buffer{})
	if err != nil {
		return
	}
	defer in.Session.worker.Unlock()
	if m.beginAnswer() == nil {
		m.fail(text)
		in.Session.process()
	}
}

// beginAnswer drops the data, since the call cannot return while that is still to be sent.
func (m *activeMessage) beginAnswer() error {
	if m.answered {
		return errAnswered
	}
	m.answered = true
	m.dropData()
	return nil
}

// fail tells the caller, unless the deadline has passed. That is then the likely cause, and the
// caller's own context reports it.
func (m *activeMessage) fail(text string) {
	if m.closeCall() && (m.deadline.IsZero() || time.Until(m.deadline) > 0) {
		m.session.failCall(m.call, text)
	}
}

func (sess *Session) failCall(number uint64, text string) {
	sess.tell(wire.Header(wire.Fail, 0, number, 0), []byte(text[:min(len(text), wire.Fail.MaxBody())]))
}
