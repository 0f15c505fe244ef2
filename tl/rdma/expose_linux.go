package rdma

import (
	"errors"

	"github.com/tagwire/tagwire/internal/sys/verbs"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// An exposure is a buffer that is open to the peer: on each path through a window, or else
// by a registration of its own. Either covers its bytes and no others, and ending it is
// final at once, whatever state the link's queue pairs are in.
type exposure struct {
	windows    [maxDevices]window
	lease      lease
	registered *lease // of the registration that it was made from, if any
	key        key    // zero while the slot is vacant
}

// open returns the remote key to b on the i'th path.
func (e *exposure) open(i int, d *device, b []byte, access tl.Access) (uint32, error) {
	if e.registered != nil && e.registered.cached[i] == nil {
		return e.registered.mrs[i].RKey, nil
	}
	remote, local := rights(access)
	if key, ok := e.windows[i].open(d, b, remote); ok {
		return key, nil
	}
	err := e.lease.add(i, d, b, remote|local)
	return e.lease.mrs[i].RKey, err
}

// end returns when the peer cannot reach the buffer.
func (e *exposure) end() (err error) {
	for i := range e.windows {
		err = errors.Join(err, e.windows[i].invalidate())
	}
	return errors.Join(err, e.endLeases())
}

// close is end for a slot that will not be used again.
func (e *exposure) close() (err error) {
	for i := range e.windows {
		err = errors.Join(err, e.windows[i].close())
	}
	return errors.Join(err, e.endLeases())
}

func (e *exposure) endLeases() error {
	err := e.lease.end()
	if e.registered != nil {
		err, e.registered = errors.Join(err, e.registered.end()), nil
	}
	return err
}

func (l *link) Expose(encoded []byte, buf mem.Buffer, access tl.Access) ([]byte, bool) {
	b, contiguous := buf.Bytes()
	if !contiguous || len(b) == 0 {
		return encoded, false
	}
	return l.exposeBytes(encoded, b, access, nil)
}

// exposeBytes takes over the lease of a registration, unless that is nil.
func (l *link) exposeBytes(encoded, b []byte, access tl.Access, registered *lease) ([]byte, bool) {
	if l.unusable != nil {
		if registered != nil {
			l.fail(registered.end())
		}
		return encoded, false
	}
	if len(l.freeSlots) == 0 {
		l.freeSlots = append(l.freeSlots, uint32(len(l.exposures)))
		l.exposures = append(l.exposures, new(exposure))
	}
	k := key{access: access, epoch: l.epoch, slot: l.freeSlots[len(l.freeSlots)-1], address: verbs.Addr(b), length: uint64(len(b))}
	e := l.exposures[k.slot]
	e.registered = registered
	for i, p := range l.stripes(len(b)) {
		var err error
		k.remote[i], err = e.open(i, p.device, b, access)
		if err != nil {
			logUnregistered(p.device, b, err)
			l.fail(e.end())
			return encoded, false
		}
	}
	e.key, l.freeSlots = k, l.freeSlots[:len(l.freeSlots)-1]
	return k.appendTo(encoded), true
}

// Revoke also makes sure that what the peer wrote is in memory. The frame that says so
// came by another queue pair and may have overtaken it, but ending an exposure waits
// for the device. If that fails so does the link, and the peer loses its paths instead.
func (l *link) Revoke(encoded []byte) {
	if e := l.exposed(encoded); e != nil {
		l.freeSlots = append(l.freeSlots, e.key.slot)
		e.key = key{}
		l.fail(e.end())
	}
}

// Evict ends the key's epoch, in which alone the peer may write with it.
func (l *link) Evict(encoded []byte) bool {
	if e := l.exposed(encoded); e != nil && e.key.epoch == l.epoch {
		l.startEpoch(errEvicted)
		l.sendUpdate()
	}
	l.Revoke(encoded)
	return true
}

// exposed returns the exposure that a key stands for, or nil if that has ended.
func (m *remoteMemory) exposed(encoded []byte) *exposure {
	k, err := parseKey(encoded)
	if err != nil || k.length == 0 || uint64(k.slot) >= uint64(len(m.exposures)) || m.exposures[k.slot].key != k {
		return nil
	}
	return m.exposures[k.slot]
}
