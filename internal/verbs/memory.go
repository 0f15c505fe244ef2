package verbs

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"
)

var (
	regMR   = declare("ibv_reg_mr_iova2")
	deregMR = declare("ibv_dereg_mr")

	// memoryArgs spares a registration, which a large message makes, an allocation.
	memoryArgs = sync.Pool{New: func() any { return new([5]uintptr) }}
)

// An MR is registered memory. The zero MR stands for none.
type MR struct {
	LKey, RKey uint32

	d *Device
	c *cMR
}

// Register lets the device reach b, which must be outside Go's heap or stay pinned
// until Close. Past the locked-memory limit it fails with ENOMEM, or EPERM if that is 0.
func (d *Device) Register(b []byte, access Access) (MR, error) {
	return d.RegisterAt(b, Addr(b), access)
}

// RegisterAt is like Register, but work requests call the first byte addr, which must be
// as far into its page as that byte is.
func (d *Device) RegisterAt(b []byte, addr uint64, access Access) (MR, error) {
	args := memoryArgs.Get().(*[5]uintptr)
	defer memoryArgs.Put(args)
	*args = [...]uintptr{d.pd, address(unsafe.SliceData(b)), uintptr(len(b)), uintptr(addr), uintptr(access)}
	d.calls.Add(1)
	r, errno := regMR.withErrno(args[:])
	if r == 0 {
		return MR{}, regMR.failed(errno)
	}
	c := at[cMR](r)
	return MR{LKey: c.lkey, RKey: c.rkey, d: d, c: c}, nil
}

// Close deregisters the memory and zeroes m. It fails while a window is bound to it,
// and does nothing with the zero MR.
func (m *MR) Close() error {
	if m.c == nil {
		return nil
	}
	args := memoryArgs.Get().(*[5]uintptr)
	defer memoryArgs.Put(args)
	args[0] = address(m.c)
	if err := posted(deregMR.name, m.d.call(deregMR.addr, args[:1])); err != nil {
		return err
	}
	*m = MR{}
	return nil
}

// An MW is a memory window of type 2: it opens part of a region to the peer of the one
// queue pair that binds it.
type MW struct {
	d   *Device
	c   *cMW
	key uint32
}

// NewMW allocates a window.
func (d *Device) NewMW() (*MW, error) {
	alloc := function{"ibv_alloc_mw", d.c.allocMW}
	if alloc.addr == 0 {
		return nil, fmt.Errorf("%s: %w", alloc.name, errors.ErrUnsupported)
	}
	r, err := alloc.create(d.pd, windowType2)
	if err != nil {
		return nil, err
	}
	c := at[cMW](r)
	return &MW{d: d, c: c, key: c.rkey}, nil
}

// Bind makes wr the request that opens b, a part of a region registered with
// [WindowBind], and returns the key for the peer. Only the low byte of the key changes,
// so a window's keys come round after 256 binds.
func (w *MW) Bind(wr *SendWR, region MR, b []byte, access Access) (rkey uint32) {
	w.key = w.key&^0xff | (w.key+1)&0xff
	wr.Op, wr.SGEs, wr.NumSGE = opBind, nil, 0
	wr.window, wr.windowKey, wr.region = w.c, w.key, region.c
	wr.bindAddr, wr.bindLen, wr.bindAccess = Addr(b), uint64(len(b)), access
	return w.key
}

// Invalidate makes wr the request that undoes the last Bind.
func (w *MW) Invalidate(wr *SendWR) {
	wr.Op, wr.SGEs, wr.NumSGE, wr.Imm = opInvalidate, nil, 0, w.key
}

// Close frees the window, bound or not.
func (w *MW) Close() error {
	dealloc := function{"ibv_dealloc_mw", w.d.c.deallocMW}
	return dealloc.check(address(w.c))
}
