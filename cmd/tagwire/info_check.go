package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tagwire/tagwire/cmd/tagwire/internal/selftest"
)

// laneLimit leaves time for the driver of a machine with many GPUs to start.
const laneLimit = 30 * time.Second

// checkReport is what "tagwire info --check --json" prints. Its JSON names are public.
type checkReport struct {
	build
	Checks []selftest.Result `json:"checks"`
	Error  string            `json:"error,omitempty"` // as on standard error, if the exit status is not 0
}

func runCheck(cmd *cobra.Command, asJSON bool) error {
	command, err := rankCommand(cmd)
	if err != nil {
		return err
	}
	out, report := cmd.OutOrStdout(), checkReport{build: thisBuild()}
	if !asJSON {
		_, err = fmt.Fprintf(out, "tagwire %v\n\n", report.build)
	}
	selftest.Check{Command: command, Limit: laneLimit}.Run(cmd.Context(), func(r selftest.Result) {
		report.Checks = append(report.Checks, r)
		if !asJSON {
			err = cmp.Or(err, writeResult(out, r))
		}
	})
	failure := failureOf(report.Checks)
	if failure != nil {
		report.Error = failure.Error()
	}
	if asJSON {
		err = writeJSON(out, report)
	}
	return cmp.Or(err, failure)
}

// writeResult leaves a fix on one line, so that a command in it can be copied.
func writeResult(w io.Writer, r selftest.Result) error {
	var b bytes.Buffer
	writeWrapped(&b, fmt.Sprintf("%-7s  %-14s", r.Status, r.Name), r.Detail)
	if r.Fix != "" {
		fmt.Fprintf(&b, "%7s  Fix: %s\n", "", r.Fix)
	}
	_, err := b.WriteTo(w)
	return err
}

func failureOf(results []selftest.Result) error {
	var failed []string
	var setting bool
	for _, r := range results {
		if r.Status == selftest.Failed {
			failed, setting = append(failed, r.Name), setting || r.BadSetting
		}
	}
	if failed == nil {
		return nil
	}
	err := errors.New("the check has failed for " + strings.Join(failed, ", "))
	if setting {
		return badSetting(err)
	}
	return err
}
