package verbs

import "syscall"

// An MW is a memory window of type 1. It has its own key to part of an [MR], so that access
// can be granted and revoked while the memory stays registered.
type MW struct {
	d *Device
	c *cMW

	args [3]uintptr
	bind cMWBind
}

// NewMW makes a window that is bound to nothing. It fails if the device has no windows.
func (d *Device) NewMW() (*MW, error) {
	alloc := function{Name: "ibv_alloc_mw", Addr: d.c.allocMW}
	if alloc.Addr == 0 {
		return nil, alloc.failed(syscall.EOPNOTSUPP)
	}
	d.calls.Add(1)
	r, err := alloc.create(d.pd, windowType1)
	if err != nil {
		return nil, err
	}
	return &MW{d: d, c: at[cMW](r)}, nil
}

// Bind posts a [Signaled] request to q, and returns the window's next key. Once the request
// has succeeded, that key gives access to b on every queue pair of the device, and earlier
// keys give none. b may be empty, and must lie in mr. mr must allow [BindWindows], and cannot
// be closed while a window is bound to it.
//
// Soft-RoCE does not keep a peer within b, but only within mr.
func (w *MW) Bind(q *QP, mr *MR, b []byte, access Access) (key uint32, err error) {
	w.bind = cMWBind{flags: Signaled, mr: address(mr.c), addr: Addr(b), length: uint64(len(b)), access: access}
	w.args = [...]uintptr{q.c, address(w.c), address(&w.bind)}
	err = posted("ibv_bind_mw", w.d.call(w.d.c.bindMW, w.args[:]))
	return w.c.rkey, err
}

// Close frees the window, bound or not. Its key gives no access afterwards.
func (w *MW) Close() error {
	w.args[0] = address(w.c)
	return posted("ibv_dealloc_mw", w.d.call(w.d.c.deallocMW, w.args[:1]))
}
