package ring

// claim starts to take n bytes of cache lines, n > 0, from the other core.
//
//go:noescape
func claim(lines *byte, n int)
