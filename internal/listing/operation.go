package listing

import (
	"fmt"
	"time"
)

// Operation describes a pending send, receive or probe. whom is its peer and then its
// tag, as in "rank 1 with tag 7".
func Operation(kind, whom string, size int, age time.Duration, need string) string {
	what := "probe from"
	switch bytes := Count(size, "byte"); kind {
	case "send":
		what = "send of " + bytes + " to"
	case "receive":
		what = "receive of up to " + bytes + " from"
	}
	return fmt.Sprintf("%s %s, %s old, waits for %s", what, whom, Age(age), need)
}

// Message describes an unmatched message. held says that its bytes have arrived.
func Message(whom string, size int, held bool) string {
	text := Count(size, "byte") + " from " + whom
	if !held {
		text += ", still with the sender"
	}
	return text
}
