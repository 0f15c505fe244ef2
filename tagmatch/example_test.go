package tagmatch_test

import (
	"fmt"

	"github.com/tagwire/tagwire/tagmatch"
)

// A program can cut the tag into fields, and receive by some of them.
func ExampleMasked() {
	const channel, channelBits = 7 << 32, 0xffff << 32
	ann, bob := tagmatch.PeerIDFrom(1), tagmatch.PeerIDFrom(2)

	sel := tagmatch.Masked(channel, channelBits)
	fmt.Println(sel.Matches(ann, channel|5), sel.Matches(ann, 5))
	fmt.Println(sel.From(bob).Matches(ann, channel|5))
	// Output:
	// true false
	// false
}

// A message goes to the oldest receive that fits, even if a later one fits more closely.
func ExamplePosted() {
	var posted tagmatch.Posted[string]
	posted.Add(&tagmatch.Entry[string]{Value: "tag 1"}, tagmatch.Tag(1))
	posted.Add(&tagmatch.Entry[string]{Value: "any tag"}, tagmatch.Any())
	posted.Add(&tagmatch.Entry[string]{Value: "tag 2"}, tagmatch.Tag(2))

	for range 2 {
		fmt.Println(posted.Match(tagmatch.PeerIDFrom(1), 2))
	}
	// Output:
	// any tag true
	// tag 2 true
}
