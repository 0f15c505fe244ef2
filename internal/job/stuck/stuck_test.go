package stuck

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
)

func receive(from ...int) Wait {
	return Wait{Kind: Match, What: "a receive", Age: time.Minute, Peers: from, Awaited: true, Needed: true}
}

func barrier(from ...int) Wait {
	return Wait{Kind: Collective, What: "Barrier", Age: time.Minute, Peers: from, Number: 1, Awaited: true, Needed: true}
}

// waiting returns a rank with these waits, which has begun the barrier if it is in it.
func waiting(waits ...Wait) Rank {
	r := Rank{State: State{Waits: waits, Begun: map[Series]uint64{0: 0}}}
	for _, w := range waits {
		r.Begun[0] = max(r.Begun[0], w.Number)
	}
	return r
}

func each(size int, rank func(r int) Rank) (ranks []Rank) {
	for r := range size {
		ranks = append(ranks, rank(r))
	}
	return ranks
}

func TestReportsOfLargeJobsAreShort(t *testing.T) {
	const n = 256
	assert.Equal(t, []string{
		"deadlock: 256 ranks wait in a cycle: 0 -> 1 -> 2 -> 3 -> ... -> 255 -> 0",
		"ranks 0-255: waiting 1m0s for the rank 1 above in a receive",
	}, Report(each(n, func(r int) Rank { return waiting(receive((r + 1) % n)) })))

	assert.Equal(t, []string{
		"ranks 1-255: waiting 1m0s for rank 0 in a receive",
		"rank 0: no answer",
	}, Report(append([]Rank{{Absence: "no answer"}}, each(n-1, func(int) Rank { return waiting(receive(0)) })...)))

	assert.Equal(t, []string{
		"ranks 0-99, 101-255: waiting 1m0s for rank 100 in Barrier; not begun by rank 100",
		"rank 100: waiting for nothing, so busy or blocked outside tagwire",
	}, Report(each(n, func(r int) Rank {
		if r == 100 {
			return waiting()
		}
		return waiting(barrier(r ^ 1))
	})))

	unlike := Report(each(n, func(r int) Rank {
		w := receive(r ^ 1)
		w.What += strings.Repeat("!", r%50)
		return waiting(w)
	}))
	assert.Len(t, unlike, maxCycles+1+maxLines+1)
	assert.Equal(t, "deadlock: more cycles among ranks 6-255", unlike[maxCycles])
}

func TestWhatCountsAsADeadlock(t *testing.T) {
	with := func(w Wait, change func(*Wait)) Rank {
		change(&w)
		return waiting(w)
	}
	working := func(w Wait, work Work) Rank {
		r := waiting(w)
		r.Work = &work
		return r
	}
	for name, c := range map[string]struct {
		ranks []Rank
		want  string
	}{
		"itself":                  {[]Rank{waiting(receive(0))}, "deadlock: rank 0 waits for itself"},
		"through a collective":    {[]Rank{waiting(barrier(1)), waiting(barrier(2)), waiting(receive(0))}, "deadlock: 2 ranks wait in a cycle: 0 -> 2 -> 0"},
		"any source":              {[]Rank{waiting(receive()), waiting(receive(0)), {Absence: "exited", Gone: true}}, "likely deadlock: every rank that is left waits for another"},
		"any source, one busy":    {[]Rank{waiting(receive()), waiting(receive(0)), waiting()}, ""},
		"a slow collective":       {[]Rank{waiting(barrier(1)), waiting(barrier(0))}, ""},
		"a young wait":            {[]Rank{waiting(receive(1)), with(receive(0), func(w *Wait) { w.Age = Settled - 1 })}, ""},
		"a transfer":              {[]Rank{waiting(receive(1)), with(receive(0), func(w *Wait) { w.Kind = Transit })}, ""},
		"nobody blocked on one":   {[]Rank{waiting(receive(1)), with(receive(0), func(w *Wait) { w.Awaited, w.Needed = false, false })}, ""},
		"any source, at work":     {[]Rank{working(receive(), Work{}), waiting(receive())}, ""},
		"a cycle, computing":      {[]Rank{working(receive(1), Work{Computing: true}), waiting(receive(0))}, ""},
		"a cycle, main sleeping":  {[]Rank{working(receive(1), Work{Main: true}), waiting(receive(0))}, ""},
		"a cycle and a heartbeat": {[]Rank{working(receive(1), Work{}), waiting(receive(0))}, "deadlock: 2 ranks wait in a cycle: 0 -> 1 -> 0"},
		"all gone":                {[]Rank{{Absence: "exited", Gone: true}}, ""},
	} {
		assert.Equal(t, c.want, strings.Join(job(c.ranks).deadlocks(), "\n"), name)
	}
}

// Rank 1's barrier goes on without it once rank 2 comes, and then rank 0 can send.
func TestALateRankMakesNoDeadlockOfAnOverlap(t *testing.T) {
	started := barrier(2)
	started.Awaited, started.Needed = false, false
	assert.Empty(t, job{waiting(barrier(1)), waiting(started, receive(0)), waiting()}.deadlocks())
}

// A leaf of a broadcast, say, may come late without holding anyone up.
func TestOnlyRanksThatHoldUpACollectiveAreBlamed(t *testing.T) {
	assert.Contains(t, Report([]Rank{waiting(), waiting(barrier(0)), waiting(barrier(1)), waiting()}),
		"ranks 1-2: waiting 1m0s for rank 0 in Barrier; not begun by ranks 0, 3")
}

func TestReceivesPostedEarlyCrowdOutNoBlockedRank(t *testing.T) {
	waits := []Wait{receive(1)}
	for tag := range 2 * maxLines {
		waits = append(waits, Wait{Kind: Match, What: fmt.Sprint("a receive with tag ", tag), Age: time.Hour, Peers: []int{1}})
	}
	assert.Equal(t, "rank 0: waiting 1m0s for rank 1 in a receive", Report([]Rank{waiting(waits...), waiting()})[0])
}

func TestEncoding(t *testing.T) {
	const v1 = "\x01" + `{"waits":[{"kind":"collective","what":"Barrier","age_ns":60000000000,"peers":[1],"number":1,"awaited":true,"needed":true}],"begun":{"0":1}}`
	want := waiting(barrier(1)).State
	assert.Equal(t, v1, string(want.Encode()))
	got, err := Decode([]byte(v1), 2)
	require.NoError(t, err)
	assert.Equal(t, want, got)

	for text, why := range map[string]string{"": "empty", "\x02{}": "version 2", "\x01{": "JSON", v1: "not in the job"} {
		_, err := Decode([]byte(text), 1)
		assert.ErrorContains(t, err, why)
	}
}

func TestAnyStateFitsAnAnswer(t *testing.T) {
	s := State{Begun: map[Series]uint64{}}
	w := Wait{Kind: Collective, What: strings.Repeat("w", 200), Note: strings.Repeat("n", 100), Age: math.MaxInt64, Series: math.MaxUint32, Number: math.MaxUint64}
	w.Comm, w.Location = strings.Repeat("\x00", 1<<16), strings.Repeat("é", 1<<16)
	s.Work = &Work{Location: w.Comm}
	for range 1000 {
		w.Peers = append(w.Peers, bootstrap.MaxSize-1)
	}
	for i := range Series(5000) {
		s.Waits, s.Begun[math.MaxUint32-i] = append(s.Waits, w), math.MaxUint64
	}
	s.Waits = append(s.Waits, receive(0))
	b := s.Encode()
	assert.LessOrEqual(t, len(b), bootstrap.MaxAnswer)
	got, err := Decode(b, bootstrap.MaxSize)
	require.NoError(t, err)
	assert.Equal(t, receive(0), got.Waits[0], "what is awaited comes first")
}

func TestFactsGiveEveryRanksState(t *testing.T) {
	facts := FactsOf([]Rank{waiting(receive(1)), {}, {Absence: "no answer"}, {Absence: "exited", Gone: true}})
	assert.False(t, facts.Deadlock)
	assert.Equal(t, "waiting", facts.Ranks[0].State)
	assert.Equal(t, []RankFacts{
		{Rank: 1, State: "busy"}, {Rank: 2, State: "unknown", Detail: "no answer"}, {Rank: 3, State: "gone", Detail: "exited"},
	}, facts.Ranks[1:])

	sending := waiting(receive(0))
	sending.Active = true
	facts = FactsOf([]Rank{waiting(receive(1)), sending})
	assert.False(t, facts.Deadlock)
	assert.Equal(t, "busy", facts.Ranks[1].State)
}
