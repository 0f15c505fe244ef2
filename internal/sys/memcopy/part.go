package memcopy

const (
	// minPart is the shortest copy that the built-in one does not win.
	minPart = 4 << 10
	// uncached is the length from which a buffer is taken not to stay in any cache. A last
	// level of 32 MiB is common, and it holds the source and other cores' data too.
	uncached = 16 << 20
)

// Part copies one part of a buffer that is being filled, and is whole bytes long in all.
func Part(dst, src []byte, whole int) {
	switch {
	case len(src) < minPart:
		copy(dst[:len(src):len(dst)], src)
	case whole >= uncached:
		ToMemory(dst, src)
	default:
		Fetch(dst, src)
	}
}
