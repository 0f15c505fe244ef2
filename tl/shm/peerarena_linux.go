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

// window is the unit in which the arena is mapped, so that many small regions share a mapping.
const window = min(64<<20, maxMappedBytes/maxMappings+1)

// A peerArena is the file that holds the peer's mem.Alloc memory, and the parts of it that are
// mapped here. A mapping shows whatever the peer has at its offsets, so it never goes stale.
type peerArena struct {
	file     passedFile
	size     int64     // at the last look, which checked that it cannot shrink
	mappings []mapping // most recently used first
	mapped   int64     // their total length
}

// A mapping may reach past the end of the file. That part must not be touched.
type mapping struct {
	start  int64 // offset in the file
	memory []byte
}

// check returns the file's descriptor, if the given part of it can be mapped. Neither number is
// negative, but both come from the peer.
func (a *peerArena) check(start, length int64) (fd int, err error) {
	fd, err = a.file.descriptor()
	if err != nil {
		return -1, err
	}
	if page := int64(os.Getpagesize()); (start|length)&(page-1) != 0 || length == 0 || length > maxMappedBytes {
		return -1, fmt.Errorf("the key names a region of %d bytes at %d, which cannot be mapped", length, start)
	}
	if length > a.size-start {
		a.size, err = sealedSize(fd, unix.F_SEAL_SHRINK)
		if err != nil {
			return -1, err
		}
		if length > a.size-start {
			return -1, fmt.Errorf("the key names a region of %d bytes at %d, past the end of a file of %d", length, start, a.size)
		}
	}
	return fd, nil
}

// region returns the given part of the file, mapped.
func (a *peerArena) region(start, length int64) ([]byte, error) {
	fd, err := a.check(start, length)
	if err != nil {
		return nil, err
	}
	m, err := a.mappingOf(fd, start, length)
	if err != nil {
		return nil, err
	}
	return m.memory[start-m.start:][:length:length], nil
}

// mappingOf finds or makes a mapping that holds a part of the file, and puts it first.
func (a *peerArena) mappingOf(fd int, start, length int64) (mapping, error) {
	for i, m := range a.mappings {
		if start >= m.start && length <= int64(len(m.memory))-(start-m.start) {
			if i > 0 {
				copy(a.mappings[1:], a.mappings[:i])
				a.mappings[0] = m
			}
			return m, nil
		}
	}

	// Round out to whole windows, but add no more than the file has before the region's end, so
	// that a small arena takes little address space.
	end := start + length
	before, after := start%window, min(-end&(window-1), end)
	start, length = start-before, before+length+after
	for len(a.mappings) == maxMappings || len(a.mappings) > 0 && a.mapped+length > maxMappedBytes {
		a.evict()
	}
	memory, err := mapFile(fd, start, int(length))
	if err != nil {
		return mapping{}, err
	}
	a.mappings = slices.Insert(a.mappings, 0, mapping{start: start, memory: memory})
	a.mapped += length
	return a.mappings[0], nil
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
