//go:build race || !amd64

package progress

import "sync/atomic"

// release sets word to zero after all earlier loads and stores.
func release(word *uint32) { atomic.StoreUint32(word, 0) }
