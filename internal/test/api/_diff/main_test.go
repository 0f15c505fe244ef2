package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestChangesToTheRealListing(t *testing.T) {
	text, err := os.ReadFile("../../../../api/go.txt")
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

func TestOnlyARecordedBreakIsAccepted(t *testing.T) {
	const changelog = "# Changelog\n\n`a.Intro`\n\n## Unreleased\n\n`a.T.M` and `b` are gone. `a.Longer` too.\n\n## v1\n\n`a.Old` is gone.\n"
	recorded := []string{"x/a: (*T).M: removed", "x/a: T.M: changed from func() to func(int)", "x/b: removed"}
	others := []string{"x/a: Old: removed", "x/a: Intro: removed", "x/a: Long: removed", "x/a: T: removed", "x/b: F: removed", "x/a: removed"}
	if got := unrecorded(slices.Concat(recorded, others), changelog); !slices.Equal(got, others) {
		t.Errorf("got %q, want %q", got, others)
	}
}
