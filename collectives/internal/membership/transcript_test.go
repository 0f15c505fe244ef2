package membership

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives/internal/agree"
	"github.com/tagwire/tagwire/endpoint"
)

var (
	errWhy     = errors.New("why")
	crash      = End{Err: endpoint.ErrPeerFailed, Connected: true, Exited: true}
	silence    = End{Err: endpoint.ErrPeerFailed, Connected: true}
	noAnswer   = End{Err: endpoint.ErrPeerFailed}
	kindNames  = strings.Fields("- failed broken query not-begun absent leave leave-ack first-use shrink abstain type-name unreachable exiting")
	stepNames  = strings.Fields("- enter report propose accept decide")
	firstOffer = uint64(1 << memberBits) // of member 0
)

func nameRanks(ranks []int) string { return fmt.Sprint("ranks ", ranks) }

// A transcript gives one machine inputs, and compares its outputs with lines of text.
type transcript struct {
	*Machine
	t     *testing.T
	group *Group // the job's first
	timer Timer  // the last that was set
}

func newTranscript(t *testing.T, self, size int) *transcript {
	s := &transcript{Machine: New(self, nameRanks), t: t}
	s.group = s.Start(size)
	s.take()
	return s
}

func (s *transcript) take() (lines []string) {
	for o := s.Next(); o != nil; o = s.Next() {
		if set, ok := o.(SetTimer); ok {
			s.timer = set.Timer
		}
		lines = append(lines, describe(o))
	}
	return lines
}

func (s *transcript) want(lines ...string) {
	s.t.Helper()
	require.Equal(s.t, strings.Join(lines, "\n"), strings.Join(s.take(), "\n"))
}

func describe(output Output) string {
	switch o := output.(type) {
	case Send:
		return fmt.Sprintf("to %d: %s", o.To, describeNotice(o.Notice))
	case Broadcast:
		return "to all: " + describeNotice(o.Notice)
	case Connect:
		return fmt.Sprint("connect ", o.Member)
	case Disconnect:
		if o.IfConnecting {
			return fmt.Sprint("stop connecting ", o.Member)
		}
		return fmt.Sprint("disconnect ", o.Member)
	case WatchExit:
		return fmt.Sprint("watch ", o.Member)
	case Warn:
		return fmt.Sprint("warn ", o.Member)
	case SetTimer:
		return fmt.Sprint("timer ", o.After)
	case Created:
		return fmt.Sprint("created ", o.Group.Members)
	case RankFailed:
		return fmt.Sprint("failure of ", o.Cause)
	case NoSenders:
		return "no senders"
	case Broken:
		if o.Death.Err != nil {
			return fmt.Sprintf("broken by %v, after the death of %d", o.Cause, o.Death.Member)
		}
		return fmt.Sprint("broken by ", o.Cause)
	case Left:
		return fmt.Sprint("left by ", o.Rank)
	case LeaveAcked:
		return fmt.Sprint("acked by ", o.Member)
	case Queried:
		return fmt.Sprint("queried about ", o.Call)
	case Answered:
		return "answered"
	case ShrinkEnded:
		if o.Err != nil {
			return fmt.Sprint("shrink failed: ", o.Err)
		}
		return fmt.Sprint("shrunk to ", o.Result.Members)
	}
	return fmt.Sprintf("%T", output)
}

func describeNotice(n Notice) string {
	text := kindNames[n.Kind]
	switch n.Kind {
	case KindFailed, KindBroken, KindNotBegun, KindAbsent, KindUnreachable:
		text += fmt.Sprint(" ", n.Member)
	case KindShrink:
		message, _ := agree.Parse([]byte(n.Text), MaxMembers)
		text = stepNames[message.Step]
	}
	if n.Flags&mayBeAlive != 0 {
		text += ", may be alive"
	}
	return text
}

func failedNotice(member int) Notice {
	return Notice{Kind: KindFailed, Member: member, Flags: mayBeAlive}.withError(endpoint.ErrPeerFailed)
}

func brokenNotice(context uint64, member int) Notice {
	return Notice{Kind: KindBroken, Context: context, Member: member}.withError(errWhy)
}

func TestFailureIsPassedOnOnceAndAgainWithProof(t *testing.T) {
	s := newTranscript(t, 0, 4)
	s.Ended(1, silence)
	s.want(
		"to all: failed 1, may be alive",
		"watch 1",
		"stop connecting 1",
		"failure of rank 1: peer failed",
		"connect 2", // the ring closes round the gap
		"to 2: first-use",
		"to 2: failed 1, may be alive",
	)
	s.Receive(3, failedNotice(1))
	s.want()
	s.Exited(1)
	s.want("to all: failed 1")
	assert.Equal(t, []int{1}, s.group.FailedRanks())
}

func TestMemberThatWasNeverReachedHasNotFailed(t *testing.T) {
	s := newTranscript(t, 0, 4)
	s.Ended(1, noAnswer)
	s.want()
	s.group.ReportUnreachable(Cause{1, endpoint.ErrPeerFailed})
	s.want("to all: unreachable 1")
	s.group.Break(Cause{0, errWhy})
	s.want("to all: broken 0", "broken by rank 0: why, after the death of 1")
	assert.Empty(t, s.group.FailedRanks())
}

func TestFailedMemberIsToldButNotBelieved(t *testing.T) {
	s := newTranscript(t, 0, 3)
	s.Receive(2, failedNotice(1))
	s.take()
	s.Receive(1, brokenNotice(0, 1))
	s.want("to 1: failed 1, may be alive")
	s.Receive(1, failedNotice(2))
	s.want()
	s.Receive(1, Notice{Kind: KindLeaveAck})
	s.want("acked by 1", "to 1: failed 1, may be alive")
}

func TestNewGroupGetsWhatWasHeardBeforeIt(t *testing.T) {
	s := newTranscript(t, 1, 3)
	s.Receive(2, Notice{Kind: KindLeave, Context: firstOffer})
	s.want("to 2: leave-ack")
	s.Receive(0, brokenNotice(firstOffer, 0))
	s.want("to all: broken 0")
	_, err := s.group.Derive(firstOffer, s.group.BeginSplit(0), []int{2, 1, 0})
	require.NoError(t, err)
	s.want("created [2 1 0]", "broken by rank 2: why", "left by 0")
}

func TestLateUserOfAClosedGroupIsTold(t *testing.T) {
	s := newTranscript(t, 0, 3)
	child, err := s.group.Derive(firstOffer, 1, []int{0, 1, 2})
	require.NoError(t, err)
	child.Use(1)
	s.want("created [0 1 2]", "connect 1", "to 1: first-use")

	use := Notice{Kind: KindFirstUse, Context: firstOffer, Origin: 1}
	child.Close(errWhy)
	s.Receive(2, use)
	s.want() // its sends may still be under way
	assert.Equal(t, []int{1}, child.AnnounceLeave())
	s.want("to 1: leave", "to 2: leave")
	s.Receive(2, use)
	s.want("to 2: leave")

	_, err = s.group.Derive(firstOffer, 2, []int{0, 1})
	assert.EqualError(t, err, "rank 0: it offered context 1048576, which cannot be used")
}

func TestAnySourceWatchesOneRankAfterAnother(t *testing.T) {
	s := newTranscript(t, 0, 3)
	s.group.WatchSenders()
	s.want("connect 1", "to 1: first-use")
	s.Ended(1, End{Err: endpoint.ErrPeerClosed, Connected: true})
	s.want("connect 2", "to 2: first-use")
	s.Receive(2, Notice{Kind: KindLeave})
	s.want("to 2: leave-ack", "left by 2", "no senders")
}

func TestQueryCollectsEachAnswerOnce(t *testing.T) {
	s := newTranscript(t, 0, 3)
	s.group.Query(5)
	s.want("to all: query", "queried about 5")
	answer := Notice{Kind: KindNotBegun, Member: 2, Call: 5, Text: "Barrier"}
	s.Receive(1, answer)
	s.want("to all: not-begun 2", "answered")
	s.Receive(2, answer)
	s.Receive(2, Notice{Kind: KindQuery, Call: 4})
	s.want()
	assert.Equal(t, []Answer{{2, "Barrier"}}, s.group.Answers(5))
}

func TestSoleSurvivorShrinksOnceTheExitIsProved(t *testing.T) {
	s := newTranscript(t, 1, 2)
	s.Ended(0, silence)
	s.take()
	s.group.Shrink()
	s.want(
		"warn 0", "watch 0",
		"to all: broken 0",
		"broken by rank 0: peer failed, after the death of 0",
		"warn 0", "watch 0",
		"timer 2s",
		"warn 0", "watch 0",
	)
	s.Exited(0)
	s.want("to all: failed 0", "to 0: decide", "created [1]", "shrunk to [1]")
	s.Expired(s.timer)
	s.want()
	assert.Zero(t, s.group.UnrecoveredDeath())

	s.group.DisconnectFailed()
	s.want("disconnect 0")
}

func TestSuspectedMemberProvesNoExitAndLacksAMajority(t *testing.T) {
	s := newTranscript(t, 1, 2)
	s.Suspect()
	s.Ended(0, crash)
	s.group.Shrink()
	s.take()
	s.Expired(s.timer)
	s.want(
		"to 0: abstain, may be alive",
		"shrink failed: this rank has no majority of the 2 not known to be dead, only ranks [1], and others may be alive and going on without it",
	)
}

func TestEarlyShrinkMessageIsAnsweredWhenItsGroupIsMissed(t *testing.T) {
	s := newTranscript(t, 1, 2)
	origin := s.group.BeginSplit(0)
	s.Receive(0, (&Group{Context: firstOffer, Origin: origin}).shrinkNotices(agree.Message{Step: agree.Enter})[0])
	s.want()
	s.SplitFailed(origin, errWhy)
	s.want("to all: absent 1", "to 0: abstain")
}

func TestGroupMayHaveMembersThatTheFirstLacked(t *testing.T) {
	s := newTranscript(t, 0, 2)
	s.Receive(1, failedNotice(7))
	s.want("to all: failed 7, may be alive", "watch 7", "stop connecting 7")
	s.newGroup(s.group, firstOffer, 1, []int{0, 9, 7})
	s.want("created [0 9 7]", "failure of rank 2: peer failed", "connect 9", "to 9: first-use", "to 9: failed 7, may be alive")
}

func TestBreakIsHeardAfterManyOthers(t *testing.T) {
	s := newTranscript(t, 1, 2)
	for i := range uint64(maxRemembered + 10) {
		s.Receive(0, brokenNotice(i+1, 0))
	}
	assert.Len(t, s.take(), maxRemembered)
	s.Receive(0, brokenNotice(0, 0))
	s.want("to all: broken 0", "broken by rank 0: why")
}

func TestContextsRunOut(t *testing.T) {
	m := New(MaxMembers-1, nameRanks)
	m.offered = 1<<32 - 2
	last, err := m.OfferContext()
	require.NoError(t, err)
	assert.EqualValues(t, uint64(MaxContext), last)
	_, err = m.OfferContext()
	assert.ErrorIs(t, err, errNoContext)
}
