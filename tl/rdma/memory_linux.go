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

// A registration is a user's buffer, registered for one transfer with each device that the
// transfer uses. Only a cachedMR is kept for longer, because Go may return heap pages to the
// system and later put other pages at the same addresses.
type registration struct {
	pinner runtime.Pinner
	mrs    [maxDevices]verbs.MR
	cached [maxDevices]*cachedMR
}

// add pins b, which must not be empty, and registers it with d, the link's i'th device.
func (r *registration) add(i int, d *device, b []byte, access verbs.Access) (err error) {
	r.pinner.Pin(&b[0])
	r.mrs[i], err = d.register(b, access)
	return err
}

// addLocal is add for a buffer that only this side's device uses. It prefers a cachedMR.
func (r *registration) addLocal(i int, d *device, b []byte, access verbs.Access) error {
	if r.cached[i] == nil {
		r.cached[i] = mrCache.acquire(d, b, false)
	}
	if r.cached[i] != nil {
		return nil
	}
	return r.add(i, d, b, access)
}

// tryAddLocal is addLocal for all the devices, if each has a cachedMR ready. It never waits.
// If it reports false, call addLocal for each device.
func (r *registration) tryAddLocal(devices []*device, b []byte) bool {
	for i, d := range devices {
		r.cached[i] = mrCache.tryAcquire(d, b)
		if r.cached[i] == nil {
			return false
		}
	}
	return true
}

func (r *registration) localKey(i int) uint32 {
	if r.cached[i] != nil {
		return r.cached[i].mr.LKey
	}
	return r.mrs[i].LKey
}

// end returns once the registration's own keys no longer reach the buffer.
func (r *registration) end() (err error) {
	for i := range r.mrs {
		if r.mrs[i] != (verbs.MR{}) {
			err = errors.Join(err, deregister(&r.mrs[i]))
		}
		if r.cached[i] != nil {
			mrCache.release(r.cached[i])
		}
		r.mrs[i], r.cached[i] = verbs.MR{}, nil
	}
	r.pinner.Unpin()
	return err
}

// tryEnd is end if nothing has to be deregistered. It never waits. If it reports false, call end.
func (r *registration) tryEnd() bool {
	for i, cached := range r.cached {
		if r.mrs[i] != (verbs.MR{}) || cached != nil && !mrCache.tryRelease(cached) {
			return false
		}
		r.cached[i] = nil
	}
	r.pinner.Unpin()
	return true
}
