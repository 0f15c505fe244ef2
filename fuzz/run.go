package fuzz

import (
	"os"
	"slices"
	"testing"

	"github.com/tagwire/tagwire/fuzz/internal/program"
	"github.com/tagwire/tagwire/worker"
)

// Run checks workers that use the named lane, which must be registered and able to
// join two workers of one process.
//
// A scripted peer plays each rule of the protocol against a live worker, in a
// subtest named after the rule. Its frames travel in a link of the lane's own
// making. Rules that need an ability which the lane lacks are left out. Then
// seeded programs run on several workers, and are held to a model of MPI's rules.
//
// With -short, which suits an emulator, each rule is broken in one way only, and
// fewer checks have a bystander.
func Run(t *testing.T, lane string) {
	t.Helper()
	can := probe(t, lane)
	played := map[string]bool{}
	for i, c := range checks() {
		if c.needs != nil && !c.needs(can) || testing.Short() && played[c.rule] {
			continue
		}
		played[c.rule] = c.rule != "legal"
		bystander := !c.shortTimeLimit && (!testing.Short() || i%8 == 0)
		t.Run(c.name(), func(t *testing.T) { c.run(t, can, bystander) })
	}
	t.Run("programs", func(t *testing.T) { program.RunLane(t, lane) })
}

// A check plays one case of a rule.
type check struct {
	rule           string               // as the protocol's page names it; "legal" for a transcript that breaks none
	variant        string               // tells the cases of a rule apart
	needs          func(abilities) bool // nil if any lane will do
	options        []worker.Option
	shortTimeLimit bool // options shorten a time limit, which a bystander might miss on a busy machine
	play           func(s *fixture)
}

func checks() []check {
	return slices.Concat(
		addressChecks(), acceptorChecks(), dialerChecks(), wireUpChecks(), tcpChecks(), shmChecks(),
		messageTranscripts(), endingTranscripts(), frameViolations(), transferViolations(), closeViolations(),
		alignmentChecks(), railChecks(), callTranscripts(), callViolations(), regionTranscripts(), regionViolations(),
		resumeChecks(),
	)
}

func (c check) name() string {
	if c.variant == "" {
		return c.rule
	}
	return c.rule + "/" + c.variant
}

func (c check) run(t *testing.T, can abilities, bystander bool) {
	s := newFixture(t, can, c.options...)
	if !bystander {
		c.play(s)
		return
	}
	stillServed := s.addBystander()
	c.play(s)
	stillServed()
}

// abilities are what decides which checks a lane can take.
type abilities struct {
	lane     string
	maxBody  int
	oneSided bool // its links have keys
	exposes  bool // and make them for memory from mem.Alloc
	maps     bool // and map that memory
	oneHost  bool // its links are never replaced
}

func exposes(can abilities) bool { return can.exposes }
func maps(can abilities) bool    { return can.maps && can.exposes }
func keyless(can abilities) bool { return !can.oneSided }
func onTCP(can abilities) bool   { return can.lane == "tcp" }

// heavy is for a check that takes millions of frames, and that no lane can affect.
func heavy(can abilities) bool {
	return onTCP(can) && os.Getenv("TWTEST_FULL") != "" && os.Getenv("TAGWIRE_ENCRYPT") == ""
}

func carries(body int) func(abilities) bool {
	return func(can abilities) bool { return body <= can.maxBody }
}
