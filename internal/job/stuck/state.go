package stuck

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
)

const (
	// version is the first byte of an encoded state. JSON follows.
	version = 1
	// These keep an encoded state short. Without its waits, it always fits a message to the launcher.
	maxWaits  = 32
	maxPeers  = 64
	maxSeries = 1024
	maxText   = 512 // bytes of a name or a location
)

// A State is what one rank says of itself.
type State struct {
	Waits []Wait `json:"waits,omitempty"`
	// Begun has the number of the last collective that the rank has begun in each series.
	Begun map[Series]uint64 `json:"begun,omitempty"`
	// Activity changes when the rank sends a message or begins a collective.
	Activity uint64 `json:"activity,omitempty"`
	// Work is nil if no goroutine of the program is known to be at work.
	Work *Work `json:"work,omitempty"`
}

// Work is what a goroutine of the program does while others wait.
type Work struct {
	Location string `json:"location"`
	// Computing is false if it is in a sleep, a system call, C code or I/O.
	Computing bool `json:"computing,omitempty"`
	Main      bool `json:"main,omitempty"` // it is the main goroutine
}

// A Series identifies a sequence of collectives that a group of ranks all call: those of a
// communicator, or its calls of Shrink.
type Series uint64

// A Kind says what would end a wait.
type Kind string

// The kinds.
const (
	Match      Kind = "match"      // a send or receive by its peer, or by any rank if it has none
	Collective Kind = "collective" // progress by the other ranks of the collective
	Transit    Kind = "transit"    // something else, such as bytes that are on their way
)

// A Wait is an operation that is pending.
type Wait struct {
	Kind  Kind          `json:"kind"`
	What  string        `json:"what"` // follows "in", as in "a receive with tag 7"
	Note  string        `json:"note,omitempty"`
	Age   time.Duration `json:"age_ns"`
	Peers []int         `json:"peers,omitempty"` // that it waits for directly

	Comm     string `json:"comm,omitempty"`     // the name of its communicator
	Location string `json:"location,omitempty"` // the file and line at which the program waits for it

	Series Series `json:"series,omitempty"`
	Number uint64 `json:"number,omitempty"`

	Awaited bool `json:"awaited,omitempty"` // a goroutine waits for it, perhaps among others
	Needed  bool `json:"needed,omitempty"`  // a goroutine cannot go on until this very operation completes
}

// Encode returns the state as it travels. Of many waits it keeps the oldest, and first
// those that are awaited.
func (s State) Encode() []byte {
	waits := slices.SortedStableFunc(slices.Values(s.Waits), func(a, b Wait) int {
		return cmp.Or(awaitedFirst(a.Awaited, b.Awaited), cmp.Compare(b.Age, a.Age))
	})
	short := State{Waits: waits[:min(len(waits), maxWaits)], Begun: map[Series]uint64{}, Activity: s.Activity}
	for i := range short.Waits {
		w := &short.Waits[i]
		w.Peers = w.Peers[:min(len(w.Peers), maxPeers)]
		w.Comm, w.Location = Shorten(w.Comm), Shorten(w.Location)
	}
	for series, number := range s.Begun {
		if len(short.Begun) < maxSeries {
			short.Begun[series] = number
		}
	}
	if s.Work != nil {
		short.Work = new(*s.Work)
		short.Work.Location = Shorten(s.Work.Location)
	}
	for {
		text, _ := json.Marshal(short) // nothing in it can fail
		if len(text) < bootstrap.MaxAnswer {
			return append([]byte{version}, text...)
		}
		short.Waits = short.Waits[:len(short.Waits)-1]
	}
}

// Shorten returns a name or a location that is short enough for a report. Of a long one it
// keeps the end.
func Shorten(text string) string {
	const ellipsis = "..."
	if len(text) <= maxText {
		return text
	}
	return ellipsis + strings.ToValidUTF8(text[len(text)-maxText+len(ellipsis):], "")
}

// awaitedFirst orders two waits, given whether each is awaited.
func awaitedFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// Decode undoes Encode, for a job of size ranks.
func Decode(b []byte, size int) (State, error) {
	if len(b) == 0 {
		return State{}, errors.New("it is empty")
	}
	if b[0] != version {
		return State{}, fmt.Errorf("it has format version %d, and this build reads version %d", b[0], version)
	}
	var s State
	if err := json.Unmarshal(b[1:], &s); err != nil {
		return State{}, err
	}
	for _, w := range s.Waits {
		if slices.ContainsFunc(w.Peers, func(rank int) bool { return rank < 0 || rank >= size }) {
			return State{}, errors.New("it names a rank that is not in the job")
		}
	}
	return s, nil
}
