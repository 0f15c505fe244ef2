package mem_test

import (
	"flag"
	"testing"
)

// TestMain makes the property tests repeatable. Use -rapid.seed=0 to explore.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}
