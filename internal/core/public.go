package core

import (
	"context"
	"unsafe"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/handle"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/rma"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// This file joins the core to the opaque types of package endpoint. Each of those is a
// struct whose only field has an internal type, so the two have one layout and a pointer to
// either is a valid pointer to the other. These lines stop compiling if a field is added.
var (
	_ [unsafe.Sizeof(handle.Endpoint{})]byte = [unsafe.Sizeof(endpoint.Endpoint{})]byte{}
	_ [unsafe.Sizeof(request.Handle{})]byte  = [unsafe.Sizeof(endpoint.Request{})]byte{}
	_ [unsafe.Sizeof(rma.Key{})]byte         = [unsafe.Sizeof(endpoint.Key{})]byte{}
)

// Endpoint returns the session as users see it. It needs no lock.
func (sess *Session) Endpoint() *endpoint.Endpoint {
	return (*endpoint.Endpoint)(unsafe.Pointer(&sess.public))
}

// SessionOf returns the session of an endpoint, or nil if no worker has made that.
func SessionOf(e *endpoint.Endpoint) *Session {
	if e == nil {
		return nil
	}
	s, _ := (*handle.Endpoint)(unsafe.Pointer(e)).Session.(*locked)
	return (*Session)(s)
}

// Request returns a handle as users see it.
func Request(h request.Handle) endpoint.Request { return *(*endpoint.Request)(unsafe.Pointer(&h)) }

// HandleOf is the reverse of [Request].
func HandleOf(r endpoint.Request) request.Handle { return *(*request.Handle)(unsafe.Pointer(&r)) }

func publicKey(k rma.Key) endpoint.Key { return *(*endpoint.Key)(unsafe.Pointer(&k)) }

// locked is a session as a [handle.Session].
type locked Session

func (l *locked) Send(ctx context.Context, tag uint64, data []byte) error {
	l.worker.Lock()
	m := Send{Buffer: mem.Of(data), Tag: tag}
	var err error
	if !l.worker.Plain().TrySend((*Session)(l), &m) {
		err = l.worker.Plain().SendAndWait(ctx, (*Session)(l), &m)
	}
	l.worker.Unlock()
	return err
}

func (l *locked) StartSend(tag uint64, data mem.Buffer, sync bool) request.Handle {
	l.worker.Lock()
	h := l.worker.Plain().StartSend((*Session)(l), &Send{Buffer: data, Tag: tag, Sync: sync}).Handle()
	l.worker.Unlock()
	h.Reading(data)
	return h
}

func (l *locked) Lanes() []string {
	l.worker.Lock()
	defer l.worker.Unlock()
	return (*Session)(l).Lanes()
}

func (l *locked) Refusals() (refusals []error) {
	l.worker.Lock()
	defer l.worker.Unlock()
	for _, r := range (*Session)(l).Refusals() {
		refusals = append(refusals, new(*r))
	}
	return refusals
}

func (l *locked) Route() tl.Route {
	l.worker.Lock()
	defer l.worker.Unlock()
	return (*Session)(l).Route()
}

func (l *locked) Silent() bool {
	l.worker.Lock()
	defer l.worker.Unlock()
	return (*Session)(l).FellSilent()
}

func (l *locked) Context() context.Context        { return l.ctx }
func (l *locked) Close(ctx context.Context) error { return (*Session)(l).Close(ctx) }

func (l *locked) Abort(cause error) {
	l.worker.Lock()
	(*Session)(l).Abort(cause)
	l.worker.Unlock()
	(*Session)(l).awaitRelease()
}

func (l *locked) Fail(cause error) {
	l.worker.Lock()
	defer l.worker.Unlock()
	(*Session)(l).MarkFailed(cause)
}
