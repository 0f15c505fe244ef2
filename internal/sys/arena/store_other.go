//go:build !linux

package arena

import (
	"fmt"
	"os"
)

const shareable = false

// maxSize is the largest allocation. The runtime would end the process if asked for far too
// much.
const maxSize = 1 << 40

// A store hands out memory from the Go heap, which the list of regions keeps
// alive.
type store struct{}

// allocate returns at least n bytes that start on a page.
func (store) allocate(n int) (*region, error) {
	if err := CheckFits(n); err != nil {
		return nil, err
	}
	page := os.Getpagesize()
	b := make([]byte, n+page-1)
	skip := -address(b) & uint64(page-1)
	return &region{pages: b[skip:][:n]}, nil
}

// CheckFits refuses a size that no machine could provide.
func CheckFits(n int) error {
	if int64(n) > maxSize {
		return fmt.Errorf("%d bytes is more than the limit of %d", n, int64(maxSize))
	}
	return nil
}

// setMark does nothing, since no peer can map the region.
func (*region) setMark() {}

// free leaves the region to the garbage collector.
func (store) free(*region) error { return nil }
