package fuzz

import (
	"context"
	"errors"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/fuzz/internal/script"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// The IDs of handlers.
const (
	echoes       = iota + 1 // replies with the header and then the data, of which it takes at most size bytes
	echoesInline            // does the same as a callback
	fails                   // with the header as its text, and never takes the data
	blocks                  // until its context ends
	noHandler
	peersHandler // the one that the peer claims to have
)

// addHandlers gives the worker its handlers. The one that blocks first sends its context, if
// there is room for that in blocked.
func (s *fixture) addHandlers() (blocked <-chan context.Context) {
	s.Helper()
	echo := func(ctx context.Context, m worker.Incoming) {
		data := make([]byte, min(m.Len(), size))
		if m.Recv(ctx, data) == nil {
			_ = m.Reply(ctx, slices.Concat(m.Header(), data)) // a script sees whether it comes
		}
	}
	contexts := make(chan context.Context, 1)
	require.NoError(s, errors.Join(
		s.worker.Handle(echoes, echo),
		s.worker.Handle(echoesInline, echo, worker.Inline()),
		s.worker.Handle(fails, func(_ context.Context, m worker.Incoming) { m.Fail(errors.New(string(m.Header()))) }),
		s.worker.Handle(blocks, func(ctx context.Context, _ worker.Incoming) {
			done := ctx.Done()
			select {
			case contexts <- ctx:
			default:
			}
			<-done
		}),
	))
	return contexts
}

// active returns a whole active message. It is a notification if call is 0.
func active(handler, call uint64, header, data string) frame {
	return frame{Kind: script.Active, W1: call, W2: script.Envelope(handler, uint64(len(header)), 0), Body: []byte(header + data)}
}

// announcementIn returns the peer's next Announce, for a call or its reply.
func (s *fixture) announcementIn(scope, call, size uint64, header string) frame {
	f := s.announcement(size, nil)
	f.W1, f.Body = call, script.AnnounceBody(size, scope, []byte(header))
	return f
}

// announceActive is active for a message whose data is announced.
func (s *fixture) announceActive(handler, call uint64, header string, size uint64) frame {
	f := s.announcementIn(script.ActiveScope, call, size, header)
	f.W2 = script.Envelope(handler, uint64(len(header)), 0)
	return f
}

// confirmHandler answers the Lookup for the worker's first active message.
func (s *fixture) confirmHandler() {
	s.Helper()
	s.link.Expect(frame{Kind: script.Lookup, W1: peersHandler})
	s.link.Send(frame{Kind: script.Found, W1: peersHandler, W2: 1})
}

// startCall has the worker make its first call, and returns that with its number.
func (s *fixture) startCall(reply []byte) (call endpoint.Request, number uint64) {
	s.Helper()
	call = s.endpoint.ICall(peersHandler, []byte("head"), mem.Of([]byte("data")), mem.Of(reply))
	s.confirmHandler()
	f := s.link.Next()
	require.NotZero(s, f.W1, "the call's number")
	require.Equal(s, active(peersHandler, f.W1, "head", "data"), f)
	return call, f.W1
}

// receive returns the next value from a channel.
func receive[T any](s *fixture, from <-chan T) T {
	s.Helper()
	select {
	case value := <-from:
		return value
	case <-s.ctx.Done():
		s.Fatal("a call or a handler hangs")
		return *new(T)
	}
}

// inBackground starts a call that blocks. The result waits for it.
func (s *fixture) inBackground(call func() error) (result func() error) {
	done := make(chan error, 1)
	go func() { done <- call() }()
	return func() error { return receive(s, done) }
}
