package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestChangesToTheRealListing(t *testing.T) {
	text, err := os.ReadFile("../../../api/go.txt")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, pattern, replacement, want string }{
		{"new function", `func Init\(`, "func Fresh()\n$0", ""},
		{"new field", `type TruncatedError struct \{`, "$0\nFresh int", ""},
		{"renamed parameter", `func Init\(ctx`, "func Init(c", ""},
		{"removed function", `func Init\(.*`, "", "collectives: Init: removed"},
		{"new parameter", `func Init\(`, "${0}n int, ", "collectives: Init: changed"},
		{"generic function", `(func SendRecv\[.*?\]\()`, "${1}fresh int, ", "SendRecv: changed"},
		{"constant", `const AnySource .*`, "const AnySource = 7", "AnySource: value changed"},
		{"method of an interface", `type Lane interface \{`, "$0\nFresh()", "Lane.Fresh: added"},
		{"field behind an alias", `(type TruncatedError struct \{\s+)`, "${1}Other", "TruncatedError."},
		{"method behind an alias", `func \(\*PeerError\) Error.*`, "", "(*PeerError).Error: removed"},
		{"lost comparison", `type TruncatedError struct \{`, "$0\n_ []int", "old is comparable"},
		{"removed package", `tagwire/tagnet"`, `tagwire/other"`, "tagnet: removed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			changed := regexp.MustCompile(c.pattern).ReplaceAllString(string(text), c.replacement)
			if changed == string(text) {
				t.Fatalf("nothing matches %s", c.pattern)
			}
			broken, err := incompatible(string(text), changed)
			if err != nil {
				t.Fatal(err)
			}
			if got := strings.Join(broken, "\n"); !strings.Contains(got, c.want) || c.want == "" && got != "" {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
