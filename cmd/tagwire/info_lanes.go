package main

import (
	"bytes"
	"fmt"
	"log/slog"
	"time"

	"github.com/tagwire/tagwire/internal/settings"
	"github.com/tagwire/tagwire/rndv"
	"github.com/tagwire/tagwire/tl"
)

type laneInfo struct {
	Name     string     `json:"name"`
	Usable   bool       `json:"usable"`
	Reason   string     `json:"reason,omitempty"`   // why it is not usable
	Selected bool       `json:"selected"`           // the settings allow it
	LeftOut  string     `json:"left_out,omitempty"` // why they do not
	Costs    *laneCosts `json:"costs,omitempty"`
}

type laneCosts struct {
	Latency           time.Duration `json:"latency_ns"`
	Bandwidth         float64       `json:"bandwidth_bytes_per_second"`
	OneSidedBandwidth float64       `json:"one_sided_bandwidth_bytes_per_second"`
	OneSidedSetup     time.Duration `json:"one_sided_setup_ns"`
	MaxFrame          int           `json:"max_frame_bytes"`
	AutoEagerLimit    int           `json:"auto_eager_limit_bytes"`
}

// tryLane opens and closes a lane.
func tryLane(d tl.Driver) laneInfo {
	lane, err := d.Open(tl.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return laneInfo{Name: d.Name, Reason: err.Error()}
	}
	costs := lane.Costs()
	if err := lane.Close(); err != nil {
		return laneInfo{Name: d.Name, Reason: "it opens but does not close: " + err.Error()}
	}
	if _, ok := lane.(tl.DeviceLane); ok { // It carries no frames, so it has no such costs.
		return laneInfo{Name: d.Name, Usable: true}
	}
	policy := rndv.NewPolicy(costs, -1, 0, rndv.Auto)
	return laneInfo{Name: d.Name, Usable: true, Costs: &laneCosts{
		Latency:           costs.Latency,
		Bandwidth:         costs.Bandwidth,
		OneSidedBandwidth: costs.OneSidedBandwidth,
		OneSidedSetup:     costs.OneSidedSetup,
		MaxFrame:          costs.MaxBody,
		AutoEagerLimit:    policy.EagerLimit(),
	}}
}

func (l laneInfo) writeText(b *bytes.Buffer) {
	state := "usable"
	if !l.Usable {
		state = "not usable: " + l.Reason
	}
	if l.Usable && !l.Selected {
		state += " (" + l.LeftOut + ")"
	}
	fmt.Fprintf(b, "  %-5s %s\n", l.Name, state)
	c := l.Costs
	if c == nil {
		return
	}
	costs := fmt.Sprintf("latency %v, bandwidth %g GB/s", c.Latency, c.Bandwidth/1e9)
	if c.OneSidedBandwidth > 0 {
		costs += fmt.Sprintf(", one-sided %g GB/s after %v", c.OneSidedBandwidth/1e9, c.OneSidedSetup)
	}
	writeIndented(b, costs)
	writeIndented(b, fmt.Sprintf("frames up to %s, automatic eager limit %s",
		settings.FormatSize(c.MaxFrame), settings.FormatSize(c.AutoEagerLimit)))
}
