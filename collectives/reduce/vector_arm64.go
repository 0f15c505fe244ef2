package reduce

import "golang.org/x/sys/cpu"

// vectorSuites returns the suites that this processor can run, fastest first.
func vectorSuites() []namedSuite {
	if !cpu.ARM64.HasASIMD {
		return nil
	}
	return []namedSuite{{"neon", neonSuite()}}
}
