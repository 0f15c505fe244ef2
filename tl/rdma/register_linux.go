package rdma

import (
	"github.com/tagwire/tagwire/internal/sys/verbs"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// A registration is a buffer that Register has made ready for Expose. On each path it has
// either a cachedMR, to which Expose binds a window, or a memory region of its own.
type registration struct {
	link   *link
	bytes  []byte
	access tl.Access
	lease  lease
}

// NeedsRegistration reports false if Expose will only bind windows, or will refuse buf.
func (l *link) NeedsRegistration(buf mem.Buffer) bool {
	b, contiguous := buf.Bytes()
	if !contiguous || len(b) == 0 || l.unusable != nil {
		return false
	}
	for _, d := range l.devices[:l.stripeCount(len(b))] {
		if !d.binder.takes(len(b)) || !mrCache.has(d, b, !d.binder.strict) {
			return true
		}
	}
	return false
}

// Register uses nothing of the link but its list of devices, which never changes.
func (l *link) Register(buf mem.Buffer, access tl.Access) tl.Registration {
	b, _ := buf.Bytes()
	r := &registration{link: l, bytes: b, access: access}
	for i, d := range l.devices[:l.stripeCount(len(b))] {
		if d.binder.takes(len(b)) {
			r.lease.cached[i] = mrCache.acquire(d, b, !d.binder.strict)
		}
		if r.lease.cached[i] != nil {
			continue
		}
		remote, local := rights(access)
		if err := r.lease.add(i, d, b, remote|local); err != nil {
			logUnregistered(d, b, err)
			r.Release()
			return nil
		}
	}
	return r
}

func (r *registration) Expose(encoded []byte) ([]byte, bool) {
	return r.link.exposeBytes(encoded, r.bytes, r.access, &r.lease)
}

func (r *registration) Release() {
	if err := r.lease.end(); err != nil {
		r.link.lane.config.Logger.Warn("memory that is no longer used stays registered", "error", err)
	}
}

// rights returns the flags that a key for access needs, and those that its region needs besides.
func rights(access tl.Access) (remote, local verbs.Access) {
	if access == tl.WriteAccess {
		return verbs.RemoteWrite, verbs.LocalWrite
	}
	return verbs.RemoteRead, 0
}

func logUnregistered(d *device, b []byte, err error) {
	d.logger.Debug("a long message is copied, because it cannot be registered; see ulimit -l", "bytes", len(b), "error", err)
}
