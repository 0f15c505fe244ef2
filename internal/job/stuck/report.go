package stuck

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/listing"
)

const (
	maxLines  = 12 // about waits, and again about ranks that have none
	maxRanges = 8  // in a list of ranks
	// minRun is the fewest ranks for which peers are described by distance, as in "the rank 1
	// above".
	minRun = 4
)

// A Rank is what the launcher knows of one.
type Rank struct {
	State
	// Absence is empty if the rank has given its state. Otherwise it says why not, in
	// words that suit one rank or many, such as "no answer".
	Absence string
	Gone    bool // it will take no further part
	Active  bool // its Activity has just changed, so some goroutine of it is not blocked
}

type job []Rank

// Report says who waits for whom: first any deadlock, then the waits, and then the ranks that
// have none. Ranks in the same state share a line.
func Report(ranks []Rank) []string {
	j := job(ranks)
	return slices.Concat(j.deadlocks(), summarize(j.waits()), summarize(j.withoutWaits()), summarize(j.activity()))
}

// A line is a sentence about some ranks.
type line struct {
	ranks   []int
	text    string
	age     time.Duration
	awaited bool
}

// summarize keeps the lines that matter most, in order of rank.
func summarize(lines []line) (texts []string) {
	slices.SortStableFunc(lines, func(a, b line) int { return cmp.Or(awaitedFirst(a.awaited, b.awaited), cmp.Compare(b.age, a.age)) })
	slices.SortStableFunc(lines[:min(len(lines), maxLines)], func(a, b line) int { return cmp.Compare(a.ranks[0], b.ranks[0]) })
	var rest []int
	for i, l := range lines {
		if i < maxLines {
			texts = append(texts, name(l.ranks)+": "+l.text)
		} else {
			rest = append(rest, l.ranks...)
		}
	}
	if rest != nil {
		texts = append(texts, fmt.Sprintf("and %s about %s", listing.Count(len(lines)-maxLines, "more line"), name(rest)))
	}
	return texts
}

// A waiter is a wait and the rank that has it.
type waiter struct {
	rank int
	Wait
}

// waits gives a line to each group of waits that are alike.
func (j job) waits() (lines []line) {
	var all []waiter
	for rank, r := range j {
		for _, w := range r.Waits {
			all = append(all, waiter{rank, w})
		}
	}
	for _, alike := range groupBy(all, func(w waiter) string {
		return fmt.Sprintln(w.Kind, w.What, w.Comm, w.Location, w.Note, w.Series, w.Awaited)
	}) {
		if alike[0].Kind == Collective {
			lines = append(lines, j.collective(alike))
		} else {
			lines = append(lines, j.byPeer(alike)...)
		}
	}
	return lines
}

// collective describes the waits in one collective, and names the ranks that hold it up.
func (j job) collective(ws []waiter) line {
	all := ws[0].Wait
	all.Peers = nil
	for _, w := range ws {
		all.Peers = append(all.Peers, w.Peers...)
	}
	var whom, note string
	if blocking := slices.DeleteFunc(j.blockingRanks(all), func(rank int) bool { return j[rank].Begun[all.Series] >= all.Number }); len(blocking) > 0 {
		whom = name(blocking)
	}
	if lateRanks := j.lateRanks(all); len(lateRanks) > 0 {
		note = "not begun by " + name(lateRanks)
	} else if whom == "" {
		note = "no rank is known to be missing"
	}
	return describe(ws, whom, note)
}

// byPeer merges waits whose peer is at the same distance, modulo the job's size, and then
// waits that have the same peers.
func (j job) byPeer(ws []waiter) (lines []line) {
	var rest []waiter
	for _, run := range groupBy(ws, j.direction) {
		if whom := j.direction(run[0]); whom != "" && len(ranksOf(run)) >= minRun {
			lines = append(lines, describe(run, whom, ""))
		} else {
			rest = append(rest, run...)
		}
	}
	for _, same := range groupBy(rest, func(w waiter) string { return fmt.Sprint(w.Peers) }) {
		lines = append(lines, describe(same, same[0].whom(), ""))
	}
	// One rank's waits for many peers need only a line too.
	if len(lines) > 1 && len(ranksOf(ws)) == 1 {
		var peers []int
		for _, w := range ws {
			peers = append(peers, w.Peers...)
		}
		return []line{describe(ws, name(peers), "")}
	}
	return lines
}

// direction says where a wait's only peer is, seen from its rank.
func (j job) direction(w waiter) string {
	if len(w.Peers) != 1 {
		return ""
	}
	switch above := (w.Peers[0] - w.rank + len(j)) % len(j); {
	case above == 0:
		return "itself"
	case above <= len(j)/2:
		return fmt.Sprintf("the rank %d above", above)
	default:
		return fmt.Sprintf("the rank %d below", len(j)-above)
	}
}

func (w Wait) whom() string {
	switch {
	case len(w.Peers) > 0:
		return name(w.Peers)
	case w.Kind == Match:
		return "any rank"
	}
	return ""
}

func describe(ws []waiter, whom, note string) line {
	w := slices.MaxFunc(ws, func(a, b waiter) int { return cmp.Compare(a.Age, b.Age) })
	text := "waiting " + listing.Age(w.Age)
	if whom != "" {
		text += " for " + whom
	}
	text += " in " + w.What
	if w.Comm != "" {
		text += fmt.Sprintf(" on %q", w.Comm)
	}
	if w.Location != "" {
		text += " at " + w.Location
	}
	parts := []string{text, w.Note, note}
	if !w.Awaited {
		parts = append(parts, "no goroutine is blocked on it")
	}
	return line{ranksOf(ws), strings.Join(slices.DeleteFunc(parts, func(p string) bool { return p == "" }), "; "), w.Age, w.Awaited}
}

func ranksOf(ws []waiter) (ranks []int) {
	for _, w := range ws {
		ranks = append(ranks, w.rank)
	}
	slices.Sort(ranks)
	return slices.Compact(ranks)
}

// withoutWaits describes the ranks that have no waits.
func (j job) withoutWaits() (lines []line) {
	var ranks []int
	for rank, r := range j {
		if len(r.Waits) == 0 {
			ranks = append(ranks, rank)
		}
	}
	for _, same := range groupBy(ranks, func(rank int) string { return j[rank].Absence }) {
		lines = append(lines, line{ranks: same, text: cmp.Or(j[same[0]].Absence, "waiting for nothing, so busy or blocked outside tagwire")})
	}
	return lines
}

// activity describes the ranks that are at work in spite of their waits.
func (j job) activity() (lines []line) {
	var ranks []int
	for rank, r := range j {
		if len(r.Waits) > 0 && r.work() != "" {
			ranks = append(ranks, rank)
		}
	}
	for _, same := range groupBy(ranks, func(rank int) string { return j[rank].work() }) {
		lines = append(lines, line{ranks: same, text: j[same[0]].work()})
	}
	return lines
}

// work says what the rank does apart from waiting, if anything.
func (r Rank) work() string {
	switch {
	case r.Work != nil && r.Work.Computing:
		return "a goroutine is computing at " + r.Work.Location
	case r.Active:
		return "still sending, so not every goroutine is blocked"
	case r.Work != nil:
		return "a goroutine is in a sleep or a system call at " + r.Work.Location
	}
	return ""
}

// groupBy returns the items that have each key, in order of first appearance.
func groupBy[T any](items []T, key func(T) string) (groups [][]T) {
	index := map[string]int{}
	for _, item := range items {
		k := key(item)
		if _, seen := index[k]; !seen {
			index[k], groups = len(groups), append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], item)
	}
	return groups
}

func name(ranks []int) string { return bootstrap.NameRanks(ranks, maxRanges) }
