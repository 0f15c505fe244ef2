package shm

import (
	"fmt"
	"math"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Bounds on a link's mappings of its peer's arena. The file is sparse, so without
// the second a peer could use up this process's address space at no cost.
const (
	maxMappings    = 64
	maxMappedBytes = min(1<<40, math.MaxInt/2)
)

// A peerArena is the file that holds the peer's mem.Alloc memory, and the
// regions of it that are mapped here. The peer never reuses an offset, so a
// mapping never goes stale: it only falls out of use.
type peerArena struct {
	file     passedFile
	size     int64     // at the last look, which checked that it cannot shrink
	mappings []mapping // most recently used first
	mapped   int64     // their total length
}

type mapping struct {
	region int64 // offset in the file
	memory []byte
}

// region returns a mapping of the given part of the file. Neither number is
// negative, but both come from the peer.
func (a *peerArena) region(start, length int64) ([]byte, error) {
	for i, m := range a.mappings {
		if m.region == start && int64(len(m.memory)) == length {
			if i > 0 {
				copy(a.mappings[1:], a.mappings[:i])
				a.mappings[0] = m
			}
			return m.memory, nil
		}
	}

	fd, err := a.file.descriptor()
	if err != nil {
		return nil, err
	}
	if page := int64(os.Getpagesize()); start%page != 0 || length%page != 0 || length == 0 || length > maxMappedBytes {
		return nil, fmt.Errorf("the key names a region of %d bytes at %d, which cannot be mapped", length, start)
	}
	if length > a.size-start {
		a.size, err = sealedSize(fd, unix.F_SEAL_SHRINK)
		if err != nil {
			return nil, err
		}
		if length > a.size-start {
			return nil, fmt.Errorf("the key names a region of %d bytes at %d, past the end of a file of %d", length, start, a.size)
		}
	}
	for len(a.mappings) == maxMappings || a.mapped+length > maxMappedBytes {
		a.evict()
	}
	memory, err := mapFile(fd, start, int(length))
	if err != nil {
		return nil, err
	}
	a.mappings = slices.Insert(a.mappings, 0, mapping{region: start, memory: memory})
	a.mapped += length
	return memory, nil
}

// evict removes the mapping that was used longest ago.
func (a *peerArena) evict() {
	last := len(a.mappings) - 1
	a.mapped -= int64(len(a.mappings[last].memory))
	unmap(a.mappings[last].memory)
	a.mappings = a.mappings[:last]
}

func (a *peerArena) close() {
	for len(a.mappings) > 0 {
		a.evict()
	}
	a.file.close()
}
