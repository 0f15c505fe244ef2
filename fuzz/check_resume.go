package fuzz

import (
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/fuzz/internal/script"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// resumeChecks are those of sessions that outlive their links.
func resumeChecks() []check {
	all := slices.Concat(resumeTranscripts(), introductionChecks(), resumeViolations())
	for i, c := range all {
		all[i] = c.with("TAGWIRE_RECONNECT", "on").onlyIf(func(can abilities) bool { return !can.oneHost && (c.needs == nil || c.needs(can)) })
	}
	return all
}

func resumeTranscripts() []check {
	return []check{
		resumable("legal", "lost frames are sent again", playResend),
		resumable("legal", "the worker asks again for each gap", playRegrantInbound),
		resumable("legal", "the peer asks again for each gap", playRegrantOutbound),
		resumable("legal", "a key from before the cut is not used", playOldKey).withRendezvous("read"),
		resumable("legal", "an empty message is confirmed with no Grant", func(s *fixture) {
			s.link.Send(s.announcement(0, nil))
			s.requireReceive(tag, []byte{})
			s.link.Expect(frame{Kind: script.Stop, W1: script.Received})
		}),
		resumable("legal", "a probe is answered", func(s *fixture) {
			probe := frame{Kind: script.Ack, W1: s.link.Received, W2: 1}
			s.link.Send(probe)
			for s.awaitAck().W2 != 0 { // the worker's own probes, from before it had that count
				continue
			}
			s.link.Send(probe)
			require.Zero(s, s.awaitAck().W2, "the worker expects nothing")
		}),
		resumable("legal", "a close ends with Acks", func(s *fixture) {
			s.link.Send(frame{Kind: script.Bye})
			s.link.ExpectKind(script.Bye)
			s.link.ExpectKind(script.ByeAck)
			s.link.Lose(frame{Kind: script.ByeAck})
			s.resume()
			s.awaitAck()
			require.NotErrorIs(s, s.requireEnd(endpoint.ErrPeerClosed), endpoint.ErrPeerFailed)
		}),
		resumable("legal", "the worker pauses for an Ack", playUnconfirmed).onlyIf(heavy),
		{rule: "legal", variant: "the worker introduces itself, and dials again", play: playWorkerRedials},
	}
}

func playResend(s *fixture) {
	s.requireWorking()
	s.link.Sync()
	before, taken := s.link.Received, uint64(len(s.link.Kept))
	s.requireSuccess(s.endpoint.ISend(tag, []byte("lost")))
	s.link.Expect(frame{Kind: script.Eager, W1: tag, Body: []byte("lost")})
	s.link.Received = before
	s.link.Lose(frame{Kind: script.Eager, W1: tag, Body: []byte("late")})

	require.Equal(s, frame{Kind: script.Resume, W1: taken}, s.resume())
	s.link.Expect(frame{Kind: script.Eager, W1: tag, Body: []byte("lost")})
	s.requireReceive(tag, []byte("late"))
	s.requireWorking()
}

func playUnconfirmed(s *fixture) {
	const fit = 8 << 20 / (eagerLimit + 28)
	s.link.Send(frame{Kind: script.Ack, W1: s.link.Received})
	s.link.Sync()
	var sends []endpoint.Request
	for range fit + 1 {
		sends = append(sends, s.endpoint.ISend(tag, message(eagerLimit)))
	}
	for range fit {
		s.link.ExpectKind(script.Eager)
	}
	before := s.link.Received
	s.link.Send(frame{Kind: script.Ack, W1: 1, W2: 1})
	s.awaitAck()
	require.Equal(s, before, s.link.Received, "the worker keeps too much")
	s.link.Send(frame{Kind: script.Ack, W1: before})
	s.link.ExpectKind(script.Eager)
	require.NoError(s, endpoint.WaitAll(s.ctx, sends...))
}

func playRegrantInbound(s *fixture) {
	t := s.startInbound(size, nil)
	s.link.Send(t.piece(1000, 2000))
	s.link.Sync()
	s.resume()
	for _, gap := range [][2]uint64{{0, 1000}, {2000, size}} {
		s.link.Expect(t.control(script.Regrant, gap[0], gap[1]))
		s.link.Send(t.pieces(gap[0], gap[1])...)
	}
	s.link.Expect(t.control(script.Stop, script.Received, 0))
	s.requireReceived(t)
}

func playRegrantOutbound(s *fixture) {
	t, got := s.startOutbound(message(size)), make([]byte, size)
	s.link.Send(t.control(script.Grant, 0, size))
	s.gather(t, make([]byte, size), 0, size)
	require.EqualValues(s, 1, s.resume().W2, "the number of the worker's next announcement")
	for _, gap := range [][2]uint64{{0, 8}, {8, size}} {
		s.link.Send(t.control(script.Regrant, gap[0], gap[1]))
		s.gather(t, got, gap[0], gap[1])
	}
	workertest.RequireBytes(s, message(size), got)
	require.False(s, t.request.Test(), "the send has ended unconfirmed")
	s.link.Send(t.control(script.Stop, script.Received, 0))
	s.requireSuccess(t.request)
}

func playOldKey(s *fixture) {
	s.link.Lose(s.announcement(size, s.expose(s.exposable(), tl.ReadAccess)))
	s.resume()
	s.worker.IRecv(s.buffer(size), tagmatch.Tag(tag))
	s.link.Expect(frame{Kind: script.Grant, W2: size})
}

func playWorkerRedials(s *fixture) {
	s.offerToReconnect()
	s.open(s.peer.Address())
	early := s.endpoint.ISendSync(tag, mem.Buffer{})
	s.link = s.acceptAndVote(script.VoteYes).Link()
	public := s.address
	public.Key = [32]byte{}
	require.Equal(s, public, script.ParseAddress(s, s.peer.Introduction.Address))
	s.link.ExpectKind(script.Credit)
	s.link.Close()

	old := s.link
	s.link = s.acceptAndVote(script.VoteYes).Link()
	theirs, _ := s.link.TakeOver(old, 0)
	require.Equal(s, frame{Kind: script.Resume}, theirs, "the worker announced before the first Credit")
	s.link.Send(frame{Kind: script.Credit, W1: ampleCredit, W2: script.Answered})
	s.link.ExpectKind(script.Announce)
	s.link.Send(frame{Kind: script.Stop, W1: script.Received})
	s.requireSuccess(early)
}

func introductionChecks() []check {
	badAddress := func(variant string, address []byte) check {
		return check{rule: "wireup-introduction", variant: variant, play: func(s *fixture) {
			s.offerToReconnect()
			s.peer.Introduction.Address = address
			s.peer.Hello.ID = highestID
			c := s.dialAndProve()
			c.Write(append([]byte{0}, s.peer.Introduction.Bytes()...)...)
			c.ExpectEnd()
		}}
	}
	return []check{
		badAddress("no address", nil),
		badAddress("another's address", script.Address{Version: 1, LocationVersion: 1, ID: lowestID}.Bytes()),
		{rule: "wireup-lane", variant: "after an introduction", play: func(s *fixture) {
			s.peer.Hello.ID, s.peer.Hello.Purpose = lowestID, "nosuchlane"
			s.offerToReconnect()
			s.peer.Introduction.Token[0] = script.VoteClosed
			require.Equal(s, script.VoteNoLane, s.dialAndProve().Vote(s.address.ID, script.VoteYes))
		}},
		{rule: "resume-session", variant: "none", play: func(s *fixture) {
			s.offerToReconnect()
			require.Nil(s, s.peer.Redial(s.address))
		}},
		resumable("resume-session", "another token", func(s *fixture) {
			s.peer.Introduction.Token[0]++
			require.Nil(s, s.peer.Redial(s.address))
			s.requireWorking()
		}),
	}
}
