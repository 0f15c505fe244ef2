package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tagwire/tagwire/internal/cuda/nvml"
	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/settings"
	"github.com/tagwire/tagwire/rndv"
	"github.com/tagwire/tagwire/tl"
)

func newInfoCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "info",
		Short: "List the lanes, the devices and the settings",
		Long: `List the lanes, best first, with their nominal costs or the reason why this
machine cannot use them; then the RDMA ports; then the GPUs and their links; then
every setting, with its present value and its default. Secrets are hidden.

If a setting is bad, the listing is followed by the error and the exit status is 1.`,
		Example: `  tagwire info
  tagwire info --json | jq '.lanes[] | select(.usable) | .name'`,
		Args:              noArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, bad := gatherInfo(tl.Drivers())
			write := report.writeText
			if asJSON {
				write = report.writeJSON
			}
			return errors.Join(write(cmd.OutOrStdout()), bad)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

// infoReport is what "tagwire info" prints. Its JSON names are kept for good.
type infoReport struct {
	Version  string        `json:"version"`
	Lanes    []laneInfo    `json:"lanes"`
	RDMA     rdmaInfo      `json:"rdma"`
	CUDA     cudaInfo      `json:"cuda"`
	Settings []settingInfo `json:"settings"`
	Error    string        `json:"error,omitempty"`
}

type laneInfo struct {
	Name     string     `json:"name"`
	Usable   bool       `json:"usable"`
	Reason   string     `json:"reason,omitempty"` // why it is not usable
	Selected bool       `json:"selected"`         // TAGWIRE_LANES does not leave it out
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

type settingInfo struct {
	Name     string `json:"name"`
	Value    string `json:"value"`
	Set      bool   `json:"set"`
	Default  string `json:"default"`
	Help     string `json:"help"`
	Secret   bool   `json:"secret"`
	Launcher bool   `json:"set_by_launcher"`
}

// gatherInfo returns a whole report even when the settings are bad.
func gatherInfo(drivers []tl.Driver) (infoReport, error) {
	report := infoReport{Version: version(), RDMA: gatherRDMA(), CUDA: describeGPUs(nvml.Topology())}
	values, err := settings.Load()
	var names []string
	for _, d := range drivers {
		lane := tryLane(d)
		lane.Selected = values.Lanes == nil || slices.Contains(values.Lanes, d.Name)
		report.Lanes, names = append(report.Lanes, lane), append(names, d.Name)
	}
	for _, name := range values.Lanes {
		if !slices.Contains(names, name) {
			err = errors.Join(err, fmt.Errorf("TAGWIRE_LANES: unknown lane %q%s: this command has %s",
				name, didYouMean("", name, names), strings.Join(names, ", ")))
		}
	}
	for _, s := range settings.All() {
		report.Settings = append(report.Settings, settingInfo{
			Name: s.Name, Value: s.Value(), Set: s.IsSet(), Default: s.Default,
			Help: s.Help, Secret: s.Secret, Launcher: s.Launcher,
		})
	}
	if err != nil {
		report.Error = err.Error()
	}
	return report, err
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
	if _, ok := lane.(device.Lane); ok { // It carries no frames, so it has no such costs.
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

func (r infoReport) writeJSON(w io.Writer) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(r)
}

func (r infoReport) writeText(w io.Writer) error {
	var b bytes.Buffer
	fmt.Fprintf(&b, "tagwire %s\n\nLanes, best first (costs are nominal):\n", r.Version)
	for _, lane := range r.Lanes {
		lane.writeText(&b)
	}
	r.RDMA.writeText(&b)
	r.CUDA.writeText(&b)
	b.WriteString("\nSettings:\n")
	for _, s := range r.Settings {
		s.writeText(&b)
	}
	_, err := b.WriteTo(w)
	return err
}

func (l laneInfo) writeText(b *bytes.Buffer) {
	state := "usable"
	if !l.Usable {
		state = "not usable: " + l.Reason
	}
	if !l.Selected {
		state += " (left out by TAGWIRE_LANES)"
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

func (s settingInfo) writeText(b *bytes.Buffer) {
	origin := "default"
	switch {
	case s.Launcher:
		origin = "a launcher sets it"
	case s.Set:
		origin = "default: " + cmp.Or(s.Default, "unset")
	}
	fmt.Fprintf(b, "  %s = %s  (%s)\n", s.Name, cmp.Or(s.Value, "unset"), origin)
	writeIndented(b, s.Help)
}

// writeIndented writes a paragraph under a heading, within 80 columns.
func writeIndented(b *bytes.Buffer, text string) {
	const indent, width = "       ", 80
	line := indent
	for word := range strings.FieldsSeq(text) {
		if line != indent && len(line)+1+len(word) > width {
			fmt.Fprintln(b, line)
			line = indent
		}
		line += " " + word
	}
	fmt.Fprintln(b, line)
}
