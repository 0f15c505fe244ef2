package listing

import (
	"fmt"
	"strings"
	"time"
)

// maxLines bounds the items that a section shows.
const maxLines = 32

// Section adds a title and then the first items, indented, unless there are none.
// Each begins a new line.
func Section[T any](b *strings.Builder, title string, items []T, describe func(T) string) {
	if len(items) == 0 {
		return
	}
	fmt.Fprintf(b, "\n%s (%d):", title, len(items))
	for _, item := range items[:min(len(items), maxLines)] {
		b.WriteString("\n  " + strings.ReplaceAll(describe(item), "\n", "\n    "))
	}
	if len(items) > maxLines {
		fmt.Fprintf(b, "\n  and %d more", len(items)-maxLines)
	}
}

// Age formats a duration, rounded to a millisecond, or to 100 ms from one second up.
func Age(d time.Duration) string {
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(100 * time.Millisecond).String()
}

// Count gives a number of things, as in "1 byte" or "8 bytes".
func Count[N int | uint64](n N, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
