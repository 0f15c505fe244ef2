package bench

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/internal/settings"
)

// maxCount bounds a size that counts operations, each of which holds memory
// while it is pending.
const maxCount = 1 << 22

// A Plan says what to measure. Every rank has the same one.
type Plan struct {
	Test   Test
	Ranks  int
	Lane   string // empty for the best that works
	Memory Memory
	Sizes  []int
	// Algorithm is forced on the collective under test, unless it is empty.
	Algorithm string
}

// Check finds what would otherwise fail in every rank.
func (p Plan) Check() error {
	switch {
	case p.Test.collective == nil && p.Ranks != 2:
		return fmt.Errorf("%s takes 2 ranks, not %d", p.Test.Name, p.Ranks)
	case p.Memory != Heap && p.Memory != Shared && p.Memory != CUDA:
		return fmt.Errorf("unknown kind of memory %q: want %s, %s or %s", p.Memory, Heap, Shared, CUDA)
	case p.Memory == CUDA && p.Test.hostOnly:
		return fmt.Errorf("%s takes %s or %s memory, not %s", p.Test.Name, Heap, Shared, CUDA)
	}
	largest := machineMemory() / p.Ranks / 2
	for _, size := range p.Sizes {
		switch {
		case p.Test.counts != "" && (size < 1 || size > maxCount):
			return fmt.Errorf("%s takes from 1 to %d %s, not %d", p.Test.Name, maxCount, p.Test.counts, size)
		case size > largest:
			return fmt.Errorf("two buffers of %s for each of %d ranks do not fit in this machine's memory", settings.FormatSize(size), p.Ranks)
		case p.Test.bufferSize(size) > largest:
			return fmt.Errorf("two buffers of %s for each of %d goroutines do not fit in this machine's memory", settings.FormatSize(size), p.Ranks*chatters)
		}
	}
	return p.checkAlgorithm()
}

func (p Plan) checkAlgorithm() error {
	if p.Algorithm == "" {
		return nil
	}
	if p.Test.collective == nil {
		return fmt.Errorf("%s is not a collective, so it has no algorithm to choose", p.Test.Name)
	}
	names := p.Test.Algorithms()
	if a, err := schedule.ParseAlgorithm(p.Algorithm); err == nil && slices.Contains(names, a.String()) {
		return nil
	}
	return fmt.Errorf("%s has no algorithm %q: want one of %s", p.Test.Name, p.Algorithm, strings.Join(names, ", "))
}

// Algorithms returns the names that a plan for the test may force.
func (t Test) Algorithms() (names []string) {
	if t.collective == nil {
		return nil
	}
	for _, a := range schedule.Algorithms() {
		if schedule.Has(a, t.collective.kind) {
			names = append(names, a.String())
		}
	}
	return append(names, schedule.Auto.String())
}

// FormatSize writes a size in what the test counts.
func (t Test) FormatSize(size int) string {
	if t.counts != "" {
		return fmt.Sprintf("%d %s", size, t.counts)
	}
	return settings.FormatSize(size)
}
