package bench

import (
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

// Table returns a Reporter that writes a table for people. Its columns have
// fixed widths, so that each row can be written as soon as it is known.
func Table(w io.Writer, test Test) Reporter {
	const columns = "%12s %14s\n"
	begun := false
	return func(r Result) error {
		var heading string
		if !begun {
			begun = true
			heading = fmt.Sprintf("# %s: %d ranks, lane %s, %s memory\n", r.Test, r.Ranks, r.Lane, r.Memory) +
				fmt.Sprintf(columns, cmp.Or(test.counts, "size"), r.Unit)
		}
		size := settings.FormatSize(r.Size)
		if test.counts != "" {
			size = strconv.Itoa(r.Size)
		}
		_, err := fmt.Fprintf(w, "%s"+columns, heading, size, strconv.FormatFloat(r.Value, 'f', 3, 64))
		return err
	}
}
