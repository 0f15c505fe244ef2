package fuzz

import (
	"context"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/fuzz/internal/script"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// callTranscripts are legal exchanges of active messages.
func callTranscripts() []check {
	return []check{
		connected("legal", "lookups and whole calls", playWholeCalls),
		connected("legal", "an announced call and its reply", playAnnouncedCall),
		connected("legal", "a handler leaves the data", playUnwantedData),
		connected("legal", "the peer cancels calls", playPeerCancelsCalls),
		connected("legal", "a closing worker fails calls", playCloseFailsCalls),
		connected("legal", "the worker calls", playWorkerCalls),
		connected("legal", "the worker cancels a call", playWorkerCancelsCall),
		connected("legal", "the worker keeps within the window", playWorkerWindow),
		connected("legal", "replies that wait hold inline handlers back", playUngrantedReplies),
	}
}

func playWholeCalls(s *fixture) {
	s.addHandlers()
	s.link.Send(frame{Kind: script.Lookup, W1: noHandler})
	s.link.Expect(frame{Kind: script.Found, W1: noHandler})
	for _, handler := range []uint64{echoes, echoesInline} {
		s.link.Send(frame{Kind: script.Lookup, W1: handler})
		s.link.Expect(frame{Kind: script.Found, W1: handler, W2: 1})
		s.link.Send(active(handler, 0, "no", "reply"), active(handler, 1<<64-1, "head", "data"))
		s.link.Expect(frame{Kind: script.Reply, W1: 1<<64 - 1, Body: []byte("headdata")})
	}
	s.link.Send(active(fails, 2, "why", ""))
	s.link.Expect(frame{Kind: script.Fail, W1: 2, Body: []byte("why")})
	s.link.Send(frame{Kind: script.CancelCall, W1: 2})
	s.requireWorking()
}

func playAnnouncedCall(s *fixture) {
	s.addHandlers()
	var first transfer
	s.link.Send(s.announceActive(echoes, 5, "head", size))
	s.link.Expect(first.control(script.Grant, 0, size))
	s.link.Send(first.pieces(0, size)...)

	reply := make([]byte, len("head")+size)
	s.link.Expect(frame{Kind: script.Announce, W1: 5, Body: script.AnnounceBody(uint64(len(reply)), script.ReplyScope, nil)})
	s.link.Send(first.control(script.Grant, 0, uint64(len(reply))))
	s.gather(first, reply, 0, uint64(len(reply)))
	require.Equal(s, append([]byte("head"), message(size)...), reply)
}

// playUnwantedData also shows when Dequeued is due: after the second of these messages.
func playUnwantedData(s *fixture) {
	s.addHandlers()
	const long = tl.MaxCopy - 1
	for i := range uint64(2) {
		s.link.Send(s.announceActive(fails, 1+i, "w", long))
		want := []frame{{Kind: script.Stop, T: i, W1: script.Abandoned}, {Kind: script.Fail, W1: 1 + i, Body: []byte("w")}}
		if i == 1 {
			want = append(want, frame{Kind: script.Dequeued, W1: 2 * script.Cost(long+1)})
		}
		var got []frame
		for range want {
			got = append(got, s.link.Next())
		}
		require.ElementsMatch(s, want, got)
		s.link.Sync()
	}
}

func playPeerCancelsCalls(s *fixture) {
	blocked := s.addHandlers()
	for expired, cause := range []error{context.Canceled, context.DeadlineExceeded} {
		s.link.Send(frame{Kind: script.Active, W1: 1, W2: script.Envelope(blocks, 0, time.Hour)})
		ctx := receive(s, blocked)
		deadline, _ := ctx.Deadline()
		require.WithinDuration(s, time.Now().Add(time.Hour), deadline, script.Patience)
		s.link.Send(frame{Kind: script.CancelCall, W1: 1, W2: uint64(expired)})
		receive(s, ctx.Done())
		require.ErrorIs(s, context.Cause(ctx), cause)
		s.link.Sync()
	}
}

func playCloseFailsCalls(s *fixture) {
	blocked := s.addHandlers()
	s.link.Send(active(blocks, 1, "", ""))
	ctx := receive(s, blocked)
	closed := s.startClose()
	s.link.Expect(frame{Kind: script.Fail, W1: 1, W2: script.Closing})
	s.link.Expect(frame{Kind: script.Bye})
	receive(s, ctx.Done())
	s.link.Send(active(echoes, 2, "", ""))
	s.link.Expect(frame{Kind: script.Fail, W1: 2, W2: script.Closing})
	s.link.Send(frame{Kind: script.Bye})
	s.link.Expect(frame{Kind: script.ByeAck})
	s.link.Send(frame{Kind: script.ByeAck})
	require.NoError(s, closed())
}

func playWorkerCalls(s *fixture) {
	unknown := s.endpoint.ICall(peersHandler, nil, mem.Buffer{}, mem.Buffer{})
	s.link.Expect(frame{Kind: script.Lookup, W1: peersHandler})
	s.link.Send(frame{Kind: script.Found, W1: peersHandler})
	s.requireFailure(unknown, endpoint.ErrNoHandler)

	reply := make([]byte, 8)
	call, number := s.startCall(reply)
	s.link.Send(frame{Kind: script.Reply, W1: number, Body: []byte("reply")})
	require.Equal(s, "reply", string(reply[:s.requireSuccess(call).Len]))

	ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
	defer cancel()
	result := s.inBackground(func() error {
		_, err := s.endpoint.Call(ctx, peersHandler, nil, nil, nil)
		return err
	})
	f := s.link.ExpectKind(script.Active)
	require.InDelta(s, time.Hour, f.Timeout(), float64(script.Patience))
	s.link.Send(frame{Kind: script.Fail, W1: f.W1, Body: []byte("why")})
	var failure *endpoint.HandlerError
	require.ErrorAs(s, result(), &failure)
	require.Equal(s, endpoint.HandlerError{ID: peersHandler, Text: "why"}, *failure)

	call = s.endpoint.ICall(peersHandler, nil, mem.Buffer{}, mem.Buffer{})
	s.link.Send(frame{Kind: script.Fail, W1: s.link.ExpectKind(script.Active).W1, W2: script.Closing})
	s.requireFailure(call, endpoint.ErrPeerClosed)
}

func playWorkerCancelsCall(s *fixture) {
	reply := make([]byte, size)
	call, number := s.startCall(reply)
	call.Cancel()
	s.requireFailure(call, context.Canceled)
	s.link.Expect(frame{Kind: script.CancelCall, W1: number})
	s.link.Send(
		frame{Kind: script.Reply, W1: number, Body: []byte("late")}, frame{Kind: script.Fail, W1: number},
		s.announcementIn(script.ReplyScope, number, size, ""))
	s.link.Expect(frame{Kind: script.Stop, W1: script.Abandoned})
	require.Equal(s, make([]byte, size), reply)
}

func playWorkerWindow(s *fixture) {
	data, weight := make([]byte, tl.MaxCopy), script.Cost(tl.MaxCopy)
	var notifications []endpoint.Request
	for range script.Window/weight + 1 {
		notifications = append(notifications, s.endpoint.INotify(peersHandler, nil, mem.Of(data)))
	}
	s.confirmHandler()
	for i := range notifications {
		if i == len(notifications)-1 {
			s.link.Sync()
			s.link.Send(frame{Kind: script.Dequeued, W1: weight})
		}
		s.link.Expect(frame{Kind: script.Announce, T: uint64(i), W2: peersHandler, Body: script.AnnounceBody(tl.MaxCopy, script.ActiveScope, nil)})
	}
	for i, n := range notifications {
		s.link.Send(frame{Kind: script.Stop, T: uint64(i), W1: script.Abandoned})
		s.requireSuccess(n)
	}
}

// playUngrantedReplies shows that a caller which takes no replies cannot make the worker keep
// more than 4 MiB of them.
func playUngrantedReplies(s *fixture) {
	const calls, kept = 8, 4
	reply := make([]byte, 1<<20)
	require.NoError(s, s.worker.Handle(echoesInline, func(ctx context.Context, m worker.Incoming) {
		_ = m.Reply(ctx, reply) // the script sees whether it comes
	}, worker.Inline()))
	for i := range uint64(calls) {
		s.link.Send(active(echoesInline, 1+i, "", ""))
	}
	for i := range uint64(calls) {
		if i >= kept {
			s.link.Sync()
			s.link.Send(frame{Kind: script.Stop, T: i - kept, W1: script.Abandoned})
		}
		require.Equal(s, 1+i, s.link.ExpectKind(script.Announce).W1)
	}
}
