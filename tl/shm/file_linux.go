package shm

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// controlSize is room for a control message that passes a descriptor. The kernel
// closes any that do not fit.
const controlSize = 32

var (
	errNoFile   = errors.New("the peer has passed no memory file")
	errFileLost = errors.New("the peer's memory file could not be received, " +
		"most likely because of the limit on open descriptors (see ulimit -n)")
)

// A passedFile collects the one descriptor that the peer is expected to pass.
// The zero value has none.
type passedFile struct {
	fd   int
	held bool
	lost bool // the kernel dropped a descriptor instead of delivering it
}

// accept takes the control data and flags of a received message. It keeps the
// first descriptor ever passed and closes the others.
func (f *passedFile) accept(control []byte, flags int) {
	if flags&unix.MSG_CTRUNC != 0 {
		f.lost = true
	}
	// Control data is the kernel's work, so it parses. It yields no descriptors
	// unless it is of the kind that passes them.
	messages, _ := unix.ParseSocketControlMessage(control)
	for i := range messages {
		fds, _ := unix.ParseUnixRights(&messages[i])
		for _, fd := range fds {
			if f.held {
				closeDescriptor(fd)
			} else {
				f.fd, f.held = fd, true
			}
		}
	}
}

// descriptor returns the descriptor, which f still owns, or why there is none.
func (f *passedFile) descriptor() (int, error) {
	switch {
	case f.held:
		return f.fd, nil
	case f.lost:
		return -1, errFileLost
	default:
		return -1, errNoFile
	}
}

func (f *passedFile) close() {
	if f.held {
		closeDescriptor(f.fd)
		f.held = false
	}
}

// sealedSize returns the size of a memory file, having checked that it has the
// given seals. If they include F_SEAL_SHRINK, no access to a mapping of that
// many bytes can fault.
func sealedSize(fd, seals int) (int64, error) {
	have, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0)
	if err != nil {
		return 0, fmt.Errorf("the descriptor passed is not that of a memory file: %w", err)
	}
	if have&seals != seals {
		return 0, fmt.Errorf("the memory file is not sealed: it has seals %#x and needs %#x", have, seals)
	}
	// Huge pages can be sealed too, but they fault when their pool runs out.
	var fs unix.Statfs_t
	if err := unix.Fstatfs(fd, &fs); err != nil {
		return 0, fmt.Errorf("examining the memory file: %w", err)
	}
	if fs.Type != unix.TMPFS_MAGIC {
		return 0, errors.New("the memory file is not made of ordinary pages")
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return 0, fmt.Errorf("examining the memory file: %w", err)
	}
	return stat.Size, nil
}

func mapFile(fd int, offset int64, length int) ([]byte, error) {
	memory, err := unix.Mmap(fd, offset, length, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping %d bytes of shared memory: %w", length, err)
	}
	return memory, nil
}

// unmap undoes mapFile, which cannot fail for a whole mapping.
func unmap(memory []byte) { _ = unix.Munmap(memory) }

// closeDescriptor closes fd. Linux releases it even if it reports an error, and
// sockets and memory files have no unwritten data to lose.
func closeDescriptor(fd int) { _ = unix.Close(fd) }

// explainLimit adds the remedy to an error that comes of a lack of descriptors.
func explainLimit(err error) error {
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ETOOMANYREFS) {
		return fmt.Errorf("%w: raise the limit on open descriptors (see ulimit -n)", err)
	}
	return err
}
