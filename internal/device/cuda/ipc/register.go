package ipc

import (
	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/device/cuda/driver"
	"github.com/tagwire/tagwire/internal/device/cuda/gpu"
	"github.com/tagwire/tagwire/internal/device/devbuf"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

var _ tl.Registrar = (*link)(nil)

// A registration is the handle of the allocation around a span. The driver can be slow to
// give one, so the worker asks for it without its lock.
type registration struct {
	link   *link
	span   device.Span
	handle driver.Handle
	err    error
}

// NeedsRegistration reports whether exposing buf would make a new export.
func (l *link) NeedsRegistration(buf mem.Buffer) bool {
	if l.peer == sameProcess || l.peer == outOfReach || !l.endpoint.SameUser() {
		return false
	}
	a, err := gpu.Inspect(devbuf.Span(buf))
	old := l.exporter.byBase[a.Base]
	return err == nil && a.Exportable && (old == nil || old.allocation.ID != a.ID)
}

func (l *link) Register(buf mem.Buffer, _ tl.Access) tl.Registration {
	r := &registration{link: l, span: devbuf.Span(buf)}
	d, a, err := inspect(r.span)
	if err == nil {
		r.handle, err = d.Export(a)
	}
	r.err = err
	return r
}

func (r *registration) Expose(key []byte) ([]byte, bool) {
	registered := func(*gpu.Device, driver.Allocation) (driver.Handle, error) { return r.handle, r.err }
	key, err := r.link.expose(key, r.span, registered)
	return key, r.link.report(err)
}

// Release does nothing, since a handle that no peer has been given holds nothing.
func (*registration) Release() {}
