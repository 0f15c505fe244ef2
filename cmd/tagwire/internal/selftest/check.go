package selftest

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tagwire/tagwire/internal/settings"
	"github.com/tagwire/tagwire/tl"
)

// A Status says how one check has turned out. Its values are public.
type Status string

// The statuses.
const (
	OK      Status = "ok"
	Warning Status = "warning" // programs work, but are held back
	Failed  Status = "failed"
	Skipped Status = "skipped" // absent or left out, and not asked for
)

// A Result is what was found of one thing. Its JSON names are public.
type Result struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`

	BadSetting bool `json:"-"` // a setting is the cause of the failure
}

// A Check says how to run the self-test.
type Check struct {
	// Command is a program that calls [RunSide] with its standard input and output, and its arguments.
	Command []string
	// Limit is the time that each lane may take.
	Limit time.Duration
}

// Run reports each result as it comes. It reports the same names on every machine.
func (c Check) Run(ctx context.Context, report func(Result)) {
	values, settingsResult := checkSettings(ctx)
	report(settingsResult)

	wanted := map[string]bool{} // lanes that are there, or that should be
	for _, d := range tl.Drivers() {
		r := Result{Status: Skipped}
		asked, ruledOut := slices.Contains(values.Lanes, d.Name), values.CheckLane(d.Name, d.Confidential)
		switch {
		case settingsResult.Status == Failed:
			r.Detail = "no lane can be tried until the settings are right"
		case ruledOut != nil && !asked:
			r.Detail = ruledOut.Error()
		default:
			o := c.try(ctx, d.Name)
			r, wanted[d.Name] = resultOf(d.Name, o, values), asked || !o.Absent
		}
		r.Name = d.Name
		report(r)
	}

	report(descriptors())
	report(lockedMemory(wanted["rdma"]))
	report(udpBuffers(wanted["quic"]))
}

// resultOf turns the outcome of a lane's trial into a result.
func resultOf(lane string, o outcome, values settings.Values) Result {
	r := Result{Status: o.Status, Detail: o.Detail, Fix: o.Fix, BadSetting: o.BadSetting}
	if o.Absent && slices.Contains(values.Lanes, lane) {
		r.Status, r.Detail = Failed, "TAGWIRE_LANES asks for it, but: "+o.Detail
	}
	switch {
	case r.Status == Skipped:
		r.Fix = ""
	case r.Status == Failed && r.Fix == "":
		r.Fix = doWithout(lane, values.Lanes)
	}
	return r
}

// doWithout says how to leave a lane out of those selected, which are all if nil.
func doWithout(lane string, selected []string) string {
	var others []string
	for _, d := range tl.Drivers() {
		if d.Name != lane && slices.Contains(selected, d.Name) {
			others = append(others, d.Name)
		}
	}
	switch {
	case selected == nil:
		return "Remove that cause. Until then, programs take the next lane that works."
	case carriesFrames(others):
		return "Remove that cause, or do without the lane: TAGWIRE_LANES=" + strings.Join(others, ",")
	}
	return "Remove that cause, or unset TAGWIRE_LANES so that programs can take another lane."
}

// carriesFrames reports whether a worker can do with these lanes alone.
func carriesFrames(lanes []string) bool {
	return slices.ContainsFunc(lanes, func(name string) bool { return name != "cuda" })
}
