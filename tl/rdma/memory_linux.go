package rdma

import (
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/sys/rdmadev"
	"github.com/tagwire/tagwire/internal/sys/verbs"
)

// A block is registered memory of the lane's own, outside Go's heap.
type block struct {
	bytes []byte
	mr    verbs.MR
}

func (b *block) open(d *device, size int, access verbs.Access) (err error) {
	b.bytes, err = verbs.Map[byte](size)
	if err != nil {
		return err
	}
	b.mr, err = d.register(b.bytes, access)
	if errors.Is(err, unix.ENOMEM) || errors.Is(err, unix.EPERM) {
		if limit := rdmadev.LockLimit(); limit != rdmadev.Unlimited {
			return fmt.Errorf("%w: %w", err, rdmadev.LowLockLimit(limit))
		}
	}
	return err
}

func (b *block) sge(offset, n int) verbs.SGE {
	return verbs.SGE{Addr: verbs.Addr(b.bytes) + uint64(offset), Len: uint32(n), LKey: b.mr.LKey}
}

func (b *block) close() error { return errors.Join(b.mr.Close(), verbs.Unmap(b.bytes)) }

// A lease is a user's buffer, registered for one transfer. Only a cachedMR outlives it:
// Go may give other pages back to the system, and later use the same addresses again.
type lease struct {
	pinner runtime.Pinner
	mrs    [maxDevices]verbs.MR
	cached [maxDevices]*cachedMR
}

// add pins b, which has bytes, and registers it for the i'th path.
func (l *lease) add(i int, d *device, b []byte, access verbs.Access) (err error) {
	l.pinner.Pin(&b[0])
	l.mrs[i], err = d.register(b, access)
	return err
}

// addLocal is add for a buffer that no peer is to reach. It returns the local key.
func (l *lease) addLocal(i int, d *device, b []byte, access verbs.Access) (uint32, error) {
	l.cached[i] = mrCache.acquire(d, b, false)
	if l.cached[i] != nil {
		return l.cached[i].mr.LKey, nil
	}
	err := l.add(i, d, b, access)
	return l.mrs[i].LKey, err
}

// end returns when no peer can reach the buffer by the lease's keys.
func (l *lease) end() (err error) {
	for i := range l.mrs {
		err = errors.Join(err, l.mrs[i].Close())
		if r := l.cached[i]; r != nil {
			mrCache.release(r)
			l.cached[i] = nil
		}
	}
	l.pinner.Unpin()
	return err
}
