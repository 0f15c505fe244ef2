package stuck

import (
	"slices"
	"time"
)

// Facts are a [Report] for programs: no rank shares an entry or is left out. The JSON
// names and the states are public.
type Facts struct {
	Deadlock bool        `json:"deadlock"`         // it is only likely if there are no cycles
	Cycles   [][]int     `json:"cycles,omitempty"` // each rank waits for the next, and the last for the first
	Ranks    []RankFacts `json:"ranks"`
}

// RankFacts say what one rank is doing.
type RankFacts struct {
	Rank   int         `json:"rank"`
	State  string      `json:"state"`            // "waiting", "busy", "unknown" or "gone"
	Detail string      `json:"detail,omitempty"` // why it is unknown or gone
	Waits  []WaitFacts `json:"waits,omitempty"`
	WorkAt string      `json:"work_at,omitempty"` // the file and line of a goroutine that computes or pauses meanwhile
}

// WaitFacts describe an operation that is pending.
type WaitFacts struct {
	Operation  string        `json:"operation"`
	Comm       string        `json:"communicator,omitempty"`
	Location   string        `json:"location,omitempty"`
	Age        time.Duration `json:"age_ns"`
	Awaited    bool          `json:"awaited"`
	Ranks      []int         `json:"ranks,omitempty"`        // that it waits for directly
	NotBegunBy []int         `json:"not_begun_by,omitempty"` // of a collective
	Detail     string        `json:"detail,omitempty"`
}

// FactsOf says who waits for whom.
func FactsOf(ranks []Rank) Facts {
	j := job(ranks)
	f := Facts{Cycles: j.cycles()}
	f.Deadlock = f.Cycles != nil || j.atStandstill()
	for rank, r := range j {
		facts := RankFacts{Rank: rank, State: r.state(), Detail: r.Absence}
		if r.Work != nil {
			facts.WorkAt = r.Work.Location
		}
		for _, w := range r.Waits {
			facts.Waits = append(facts.Waits, j.factsOf(w))
		}
		f.Ranks = append(f.Ranks, facts)
	}
	return f
}

func (r Rank) state() string {
	switch {
	case r.Gone:
		return "gone"
	case r.Absence != "":
		return "unknown"
	case len(r.Waits) > 0 && !r.busy():
		return "waiting"
	}
	return "busy"
}

func (j job) factsOf(w Wait) WaitFacts {
	f := WaitFacts{
		Operation: w.What, Comm: w.Comm, Location: w.Location, Age: w.Age, Awaited: w.Awaited,
		Ranks: slices.Compact(slices.Sorted(slices.Values(w.Peers))), Detail: w.Note,
	}
	if w.Kind == Collective {
		lateRanks := j.lateRanks(w)
		f.NotBegunBy = lateRanks[:min(len(lateRanks), maxPeers)] // every rank may have this list
	}
	return f
}
