//go:build !amd64

package memcopy

// Bypasses says that [ToMemory] differs from the built-in copy.
const Bypasses = false

// ToMemory is for a dst that nobody here will read soon.
func ToMemory(dst, src []byte) { copy(dst[:len(src):len(dst)], src) }

// Fetch is for a src that lies in memory or in another core's cache.
func Fetch(dst, src []byte) { copy(dst[:len(src):len(dst)], src) }

// Prefetch is for bytes that another core is about to publish.
func Prefetch([]byte) {}

// PrefetchToWrite does nothing.
func PrefetchToWrite([]byte) {}

// Pause does nothing.
func Pause() {}
