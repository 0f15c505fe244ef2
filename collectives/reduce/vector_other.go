//go:build !amd64 && !arm64

package reduce

func vectorSuites() []namedSuite { return nil }
