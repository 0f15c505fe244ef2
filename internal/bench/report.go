package bench

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"github.com/tagwire/tagwire/internal/settings"
)

// A Reporter is given each result of a run.
type Reporter func(Result) error

// JSON returns a Reporter that writes one object a line.
func JSON(w io.Writer) Reporter {
	enc := json.NewEncoder(w)
	return func(r Result) error { return enc.Encode(r) }
}

// Relay returns a writer that reads what [JSON] writes, and gives each result to report.
// Any other line, as a driver may print, goes to rest.
func Relay(report Reporter, rest io.Writer) io.Writer { return &relay{report: report, rest: rest} }

type relay struct {
	report  Reporter
	rest    io.Writer
	partial []byte // of a line
}

func (r *relay) Write(p []byte) (int, error) {
	r.partial = append(r.partial, p...)
	for {
		end := bytes.IndexByte(r.partial, '\n') + 1
		if end == 0 {
			return len(p), nil
		}
		if err := r.pass(r.partial[:end]); err != nil {
			return 0, err
		}
		r.partial = r.partial[end:]
	}
}

func (r *relay) pass(line []byte) error {
	var result Result
	if json.Unmarshal(line, &result) == nil && result.Test != "" {
		return r.report(result)
	}
	_, err := r.rest.Write(line)
	return err
}

// Table returns a Reporter that writes a table for people. Its columns have
// fixed widths, so that each row can be written as soon as it is known.
func Table(w io.Writer, test Test) Reporter {
	heading, row := pairColumns(test)
	if test.collective != nil {
		heading, row = collectiveColumns()
	}
	var lane string // it can change, since only long messages bring the cuda lane into use
	return func(r Result) error {
		var top string
		if r.Lane != lane {
			lane = r.Lane
			top = fmt.Sprintf("# %s: %d ranks, lane %s, %s memory\n%s", r.Test, r.Ranks, r.Lane, r.Memory, heading)
		}
		_, err := io.WriteString(w, top+row(r))
		return err
	}
}

func pairColumns(test Test) (heading string, row func(Result) string) {
	return fmt.Sprintf("%12s %14s\n", cmp.Or(test.counts, "size"), test.unit), func(r Result) string {
		size := settings.FormatSize(r.Size)
		if test.counts != "" {
			size = strconv.Itoa(r.Size)
		}
		return fmt.Sprintf("%12s %14.3f\n", size, r.Value)
	}
}

func collectiveColumns() (heading string, row func(Result) string) {
	heading = fmt.Sprintf("%10s %10s %8s %5s %19s %12s %11s %11s %7s\n",
		"size", "count", "type", "op", "algorithm", "time us", "algbw GB/s", "busbw GB/s", "wrong")
	return heading, func(r Result) string {
		return fmt.Sprintf("%10s %10d %8s %5s %19s %12.3f %11.3f %11.3f %7d\n",
			settings.FormatSize(r.Size), r.Count, r.Type, r.Op, r.Algorithm, r.Value, r.AlgBandwidth, r.BusBandwidth, r.Wrong)
	}
}
