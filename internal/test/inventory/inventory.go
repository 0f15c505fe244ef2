package inventory

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

// An Inventory has the goroutines of this process and, where /proc lists them, its
// descriptors and shared mappings. It maps the identity of each to a description.
type Inventory map[string]string

// Take lists what the process holds now.
func Take() Inventory {
	found := Inventory{}
	for stack := range strings.SplitSeq(stacks(), "\n\n") {
		id, _, _ := strings.Cut(stack, " [")
		found[id] = stack
	}
	paths, _ := filepath.Glob("/proc/self/fd/*") // the pattern is valid
	for _, path := range paths {
		if target, err := os.Readlink(path); err == nil {
			descriptor := "descriptor " + filepath.Base(path) + ", " + target
			found[descriptor] = descriptor
		}
	}
	mappings, _ := os.ReadFile("/proc/self/maps") // some systems have no such file
	for line := range strings.Lines(string(mappings)) {
		if fields := strings.Fields(line); len(fields) > 1 && strings.HasSuffix(fields[1], "s") {
			mapping := "mapping " + strings.Join(fields, " ")
			found[mapping] = mapping
		}
	}
	return found
}

// Leftovers waits for everything made since the inventory was taken to be gone,
// and describes what is still there after timeout.
func (before Inventory) Leftovers(timeout time.Duration) []string {
	deadline := time.Now().Add(timeout)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		var left []string
		for id, description := range Take() {
			if _, old := before[id]; !old {
				left = append(left, description)
			}
		}
		if len(left) == 0 || time.Now().After(deadline) {
			slices.Sort(left)
			return left
		}
		time.Sleep(pause)
	}
}

func stacks() string {
	for size := 64 << 10; ; size *= 2 {
		buf := make([]byte, size)
		if n := runtime.Stack(buf, true); n < size {
			return string(buf[:n])
		}
	}
}
