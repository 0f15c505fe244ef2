package launch

import (
	"bytes"
	"encoding/json"

	"github.com/tagwire/tagwire/internal/job/stuck"
)

// An Event is one of the launcher's own lines under [Job.JSON]. Its first name tells it
// from what the ranks write. The JSON names and the kinds are kept for good.
type Event struct {
	Kind     string `json:"tagwire"`          // "report", "debug", "failure" or "end"
	Status   *int   `json:"status,omitempty"` // of the rank that has failed, or of the job
	Rank     *int   `json:"rank,omitempty"`
	Signal   string `json:"signal,omitempty"` // that killed the rank
	Error    string `json:"error,omitempty"`
	Replaced bool   `json:"replaced,omitempty"` // the rank that has failed is started again
	Address  string `json:"address,omitempty"`  // at which the rank waits for a debugger
	*stuck.Facts
}

func reportEvent(ranks []stuck.Rank) Event {
	return Event{Kind: "report", Facts: new(stuck.FactsOf(ranks))}
}

func failureEvent(err *Error) Event {
	e := Event{Kind: "failure", Status: &err.Status, Error: err.Error()}
	if exit := err.exit; exit != nil {
		e.Rank = &exit.Rank
		if exit.Signal != 0 {
			e.Signal = signalName(exit.Signal)
		}
	}
	return e
}

// endEvent gives a job's result, which is nil for success.
func endEvent(err *Error) Event {
	e := Event{Status: new(0)}
	if err != nil {
		e = failureEvent(err)
	}
	e.Kind = "end"
	return e
}

// line returns the event with a newline after it.
func (e Event) line() []byte {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(e) // nothing in it can fail
	return b.Bytes()
}
