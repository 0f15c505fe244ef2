package arena

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

const shareable = true

// A store hands out ranges of the memory file.
type store struct {
	users int   // allocations and holds
	fd    int   // open while there are users
	space space // of the open file
}

// Hold returns the descriptor of the arena's file. Until release is called the
// descriptor stays open, and every allocation, old or new, lies in that file.
// The caller must not close it. Calling release again does nothing.
func Hold() (fd int, release func(), err error) {
	arena.Lock()
	defer arena.Unlock()
	if err := arena.store.retain(); err != nil {
		return -1, nil, err
	}
	return arena.store.fd, sync.OnceFunc(func() {
		arena.Lock()
		defer arena.Unlock()
		arena.store.release()
	}), nil
}

// allocate maps a free range of at least n bytes.
func (s *store) allocate(n int) (*region, error) {
	if err := CheckFits(n); err != nil {
		return nil, err
	}
	if err := s.retain(); err != nil {
		return nil, err
	}
	page := os.Getpagesize()
	size := (n + page - 1) &^ (page - 1)
	offset := s.space.take(uint64(size + page))
	mapping, err := s.mapRange(int64(offset), size+page)
	if err != nil {
		s.space.put(offset, uint64(size+page))
		s.release()
		return nil, err
	}
	return &region{pages: mapping[:size:size], mapping: mapping, offset: int64(offset)}, nil
}

// mapRange maps size bytes of the file, which it grows if need be.
func (s *store) mapRange(offset int64, size int) ([]byte, error) {
	// The seal would refuse a shorter length, and a peer may have grown the file.
	var stat unix.Stat_t
	if err := unix.Fstat(s.fd, &stat); err != nil {
		return nil, fmt.Errorf("measuring the shared memory file: %w", err)
	}
	if end := offset + int64(size); stat.Size < end {
		if err := unix.Ftruncate(s.fd, end); err != nil {
			return nil, fmt.Errorf("growing the shared memory file (see ulimit -f): %w", err)
		}
	}
	pages, err := unix.Mmap(s.fd, offset, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping %d bytes (see ulimit -v and vm.max_map_count): %w", size, err)
	}
	return pages, nil
}

// free unmaps r and returns its pages to the system.
func (s *store) free(r *region) error {
	defer s.release()
	mark(r.mapping).Store(0)
	const punch = unix.FALLOC_FL_PUNCH_HOLE | unix.FALLOC_FL_KEEP_SIZE
	err := errors.Join(
		os.NewSyscallError("munmap", unix.Munmap(r.mapping)),
		os.NewSyscallError("fallocate", unix.Fallocate(s.fd, punch, r.offset, int64(len(r.mapping)))),
	)
	if err == nil && !r.retired.Load() {
		s.space.put(uint64(r.offset), uint64(len(r.mapping)))
	}
	return err
}

// retain adds a user, and makes the file for the first.
func (s *store) retain() error {
	if s.users == 0 {
		fd, err := unix.MemfdCreate("tagwire-arena", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
		if err != nil {
			return fmt.Errorf("creating the shared memory file: %w", err)
		}
		if _, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_SEAL); err != nil {
			_ = unix.Close(fd)
			return fmt.Errorf("sealing the shared memory file: %w", err)
		}
		s.fd, s.space = fd, space{}
	}
	s.users++
	return nil
}

// release removes a user, and closes the file after the last.
func (s *store) release() {
	s.users--
	if s.users == 0 {
		_ = unix.Close(s.fd) // a memory file has nothing to write back
	}
}

// CheckFits refuses a size larger than the machine's memory and swap. The kernel would grant
// it, since the file is sparse, and then kill the process when it used the memory.
func CheckFits(n int) error {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return fmt.Errorf("finding the size of the machine's memory: %w", err)
	}
	total := uint64(info.Totalram+info.Totalswap) * uint64(info.Unit) //nolint:unconvert // narrower on 32-bit systems
	if uint64(n) > total {
		return fmt.Errorf("%d bytes is more than this machine's %d bytes of memory and swap", n, total)
	}
	return nil
}
