package lanetest

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

// resources returns the goroutines of this process and, where /proc lists them,
// its descriptors. It maps the identity of each to a description.
func resources() map[string]string {
	found := make(map[string]string)
	for stack := range strings.SplitSeq(allStacks(), "\n\n") {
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
	return found
}

func allStacks() string {
	for size := 64 << 10; ; size *= 2 {
		buf := make([]byte, size)
		if n := runtime.Stack(buf, true); n < size {
			return string(buf[:n])
		}
	}
}

// checkReleased waits for everything made since before to be gone.
func checkReleased(t *testing.T, before map[string]string) {
	for deadline := time.Now().Add(verdictDelay); ; time.Sleep(moment) {
		var left []string
		for id, description := range resources() {
			if _, old := before[id]; !old {
				left = append(left, description)
			}
		}
		if len(left) == 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Errorf("left behind after everything was closed:\n%s", strings.Join(left, "\n"))
			return
		}
	}
}
