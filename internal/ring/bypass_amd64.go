package ring

const canBypass = true

// copyToMemory copies with stores that bypass the cache, and waits for them. Both slices
// are the same whole number of cache lines, at least one, and dst starts on one.
//
//go:noescape
func copyToMemory(dst, src []byte)
