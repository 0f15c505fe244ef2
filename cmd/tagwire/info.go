package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tagwire/tagwire/cmd/tagwire/internal/selftest"
	"github.com/tagwire/tagwire/internal/device/cuda/nvml"
	"github.com/tagwire/tagwire/tl"
)

const infoHelp = `List the lanes, best first, with their nominal costs or the reason why this
machine cannot use them; then the RDMA ports; then the GPUs and their links; then
every setting, with its present value and its default. Secrets are hidden.

With --check, test the machine instead, and say how to fix what is wrong. Each
lane carries short and long messages both ways between two processes, on loopback,
and every byte is checked. A lane has 30 seconds. The settings are checked too,
and the limits on descriptors, locked memory and UDP buffers. A verdict is one of:

  ok       it works
  warning  programs work, but something holds them back
  failed   it should work here, or TAGWIRE_LANES asks for it, and it does not
  skipped  the machine does not have it, or a setting leaves it out

The exit status is 1 if a check has failed, and 2 for a bad flag or setting. The
listing is printed even if a setting is bad.`

func newInfoCommand() *cobra.Command {
	var asJSON, check, asRank bool
	cmd := &cobra.Command{
		Use:   "info [--check] [--json]",
		Short: "List the lanes, the devices and the settings, or test them",
		Long:  infoHelp,
		Example: `  tagwire info
  tagwire info --json | jq '.lanes[] | select(.usable) | .name'
  tagwire info --check
  TAGWIRE_LANES=rdma,tcp tagwire info --check   # fail unless both work`,
		Args:                  noArgs,
		ValidArgsFunction:     cobra.NoFileCompletions,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := cmd.OutOrStdout()
			switch {
			case asRank:
				return selftest.RunSide(cmd.Context(), cmd.InOrStdin(), out)
			case check:
				return runCheck(cmd, asJSON)
			}
			report, bad := gatherInfo(cmd.Context(), tl.Drivers())
			if asJSON {
				return cmp.Or(writeJSON(out, report), bad)
			}
			return cmp.Or(report.writeText(out), bad)
		},
	}
	cmd.Flags().BoolVar(&check, "check", false, "test each lane, and say how to fix what fails")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	addAsRankFlag(cmd, &asRank)
	return cmd
}

// infoReport is what "tagwire info" prints. Its JSON names are public.
type infoReport struct {
	build
	Lanes    []laneInfo    `json:"lanes"`
	RDMA     rdmaInfo      `json:"rdma"`
	CUDA     cudaInfo      `json:"cuda"`
	Settings []settingInfo `json:"settings"`
	Error    string        `json:"error,omitempty"`
}

// gatherInfo returns a whole report even when the settings are bad.
func gatherInfo(ctx context.Context, drivers []tl.Driver) (infoReport, error) {
	report := infoReport{build: thisBuild(), RDMA: gatherRDMA(), CUDA: describeGPUs(nvml.Topology()), Settings: gatherSettings()}
	values, err := selftest.Settings(ctx)
	for _, d := range drivers {
		lane := tryLane(d)
		lane.Selected = true
		if err := values.CheckLane(d.Name, d.Confidential); err != nil {
			lane.Selected, lane.LeftOut = false, err.Error()
		}
		report.Lanes = append(report.Lanes, lane)
	}
	if err != nil {
		report.Error = oneLine(err)
		return report, badSetting(err)
	}
	return report, nil
}

func (r infoReport) writeText(w io.Writer) error {
	var b bytes.Buffer
	fmt.Fprintf(&b, "tagwire %s\n\nLanes, best first (costs are nominal):\n", r.build)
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
