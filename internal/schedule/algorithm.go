package schedule

import (
	"fmt"
	"math"
	"strings"
)

// An Algorithm is a way to carry out some kinds of collective.
type Algorithm uint8

// The algorithms. Their numbers go on the wire, in six bits. Of two that cost
// the same, Choose takes the earlier.
const (
	Auto Algorithm = iota // leaves the choice to the cost model
	RecursiveDoubling
	Dissemination
	Binomial
	Ring
	HalvingDoubling
	Linear
	Mesh
	Pairwise
	Bruck
	Hierarchical
	ParameterServer
	Trees
)

var algorithms = [...]struct {
	name    string
	methods methods
}{
	Auto:              {"auto", nil},
	RecursiveDoubling: {"recursive-doubling", recursiveDoubling},
	Dissemination:     {"dissemination", dissemination},
	Binomial:          {"binomial", binomial},
	Ring:              {"ring", ring},
	HalvingDoubling:   {"halving-doubling", halvingDoubling},
	Linear:            {"linear", linear},
	Mesh:              {"mesh", mesh},
	Pairwise:          {"pairwise", pairwise},
	Bruck:             {"bruck", bruck},
	Hierarchical:      {"hierarchical", hierarchical},
	ParameterServer:   {"parameter-server", parameterServer},
	Trees:             {"trees", trees},
}

// methods holds what an algorithm does for each kind that it has.
type methods map[Kind]method

type method struct {
	build func(group)
	cost  func(m *model, bytes int64) nanos
	// can, if set, reports whether the method can do a call. Like cost, it reads only what all
	// ranks agree on.
	can func(*Call, *Machine) bool
}

// unordered is the can function of a reduction that does not follow the canonical tree.
func unordered(c *Call, _ *Machine) bool { return !c.Ordered }

// Algorithms returns every algorithm but Auto, in order.
func Algorithms() []Algorithm {
	var all []Algorithm
	for a := Auto + 1; int(a) < len(algorithms); a++ {
		all = append(all, a)
	}
	return all
}

func (a Algorithm) String() string {
	if int(a) >= len(algorithms) {
		return fmt.Sprintf("Algorithm(%d)", uint8(a))
	}
	return algorithms[a].name
}

// ParseAlgorithm returns the algorithm with a name, in any case, or Auto for "auto".
func ParseAlgorithm(name string) (Algorithm, error) {
	var names []string
	for i, a := range algorithms {
		if strings.EqualFold(name, a.name) {
			return Algorithm(i), nil
		}
		names = append(names, a.name)
	}
	return Auto, fmt.Errorf("unknown algorithm %q: use one of %s", name, strings.Join(names, ", "))
}

// Has reports whether a can do at least some calls of kind k. It is false for Auto.
func Has(a Algorithm, k Kind) bool {
	return int(a) < len(algorithms) && algorithms[a].methods[k].build != nil
}

func (a Algorithm) can(c *Call, m *Machine) bool {
	if !Has(a, c.Kind) {
		return false
	}
	can := algorithms[a].methods[c.Kind].can
	return can == nil || can(c, m)
}

// Choose returns forced if it can do the call, and otherwise the algorithm that
// suits it best. Every rank gets the same answer, on any platform.
func Choose(c *Call, m *Machine, forced Algorithm) Algorithm {
	if forced.can(c, m) {
		return forced
	}
	if a := m.preferred(c); a.can(c, m) {
		return a
	}
	model := newModel(c, m)
	best, least := Auto, nanos(math.MaxInt64)
	for a := range Algorithm(len(algorithms)) {
		if !a.can(c, m) {
			continue
		}
		if cost := algorithms[a].methods[c.Kind].cost(model, model.bytes()); cost < least {
			best, least = a, cost
		}
	}
	return best
}

// Build returns the plan of rank c.Rank. If a cannot do the call, the algorithm
// is the one that Choose picks.
func Build(a Algorithm, c *Call, m *Machine) *Plan {
	a = Choose(c, m, a)
	b := newBuilder(c, m)
	b.plan.HostScratch = c.OnDevice && (c.HostOp || a == ParameterServer)
	if len(m.Hosts) == 1 {
		b.singleRank()
	} else {
		algorithms[a].methods[c.Kind].build(b.everyone())
	}
	return b.finish()
}
