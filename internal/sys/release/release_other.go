//go:build race || !amd64

package release

import "sync/atomic"

// Zero sets word to zero after all earlier loads and stores.
func Zero(word *uint32) { atomic.StoreUint32(word, 0) }
