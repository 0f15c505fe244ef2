package rdma

import (
	"github.com/tagwire/tagwire/internal/verbs"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// An exposure is a buffer that is open to the peer. It has registrations of its own,
// even if it is mem.Alloc memory: they cover its bytes and no others, and ending them is
// final at once, whatever state the queue pairs are in.
type exposure struct {
	lease lease
	key   key // zero while the slot is vacant
}

func (l *link) Expose(encoded []byte, buf mem.Buffer, access tl.Access) ([]byte, bool) {
	b, contiguous := buf.Bytes()
	if !contiguous || len(b) == 0 || l.down != nil {
		return encoded, false
	}
	if len(l.vacant) == 0 {
		l.vacant = append(l.vacant, uint32(len(l.exposures)))
		l.exposures = append(l.exposures, new(exposure))
	}
	k := key{access: access, epoch: l.epoch, slot: l.vacant[len(l.vacant)-1], address: verbs.Addr(b), length: uint64(len(b))}
	e := l.exposures[k.slot]
	rights := verbs.RemoteRead
	if access == tl.WriteAccess {
		rights = verbs.RemoteWrite | verbs.LocalWrite
	}
	for i, p := range l.stripes(len(b)) {
		if err := e.lease.add(i, p.device, b, rights); err != nil {
			p.device.logger.Debug("a long message is copied, because it cannot be registered; see ulimit -l", "bytes", len(b), "error", err)
			l.fail(e.lease.end())
			return encoded, false
		}
		k.remote[i] = e.lease.mrs[i].RKey
	}
	e.key, l.vacant = k, l.vacant[:len(l.vacant)-1]
	return k.appendTo(encoded), true
}

// Revoke also makes sure that what the peer wrote is in memory. The frame that says so
// came by another queue pair and may have overtaken it, but ending a registration waits
// for the device. If that fails so does the link, and the peer loses its paths instead.
func (l *link) Revoke(encoded []byte) {
	if e := l.exposed(encoded); e != nil {
		l.vacant = append(l.vacant, e.key.slot)
		e.key = key{}
		l.fail(e.lease.end())
	}
}

// Evict ends the key's epoch, in which alone the peer may write with it.
func (l *link) Evict(encoded []byte) bool {
	if e := l.exposed(encoded); e != nil && e.key.epoch == l.epoch {
		l.remake(errEvicted)
		l.tell()
	}
	l.Revoke(encoded)
	return true
}

// exposed returns the exposure that a key stands for, or nil if that has ended.
func (m *mover) exposed(encoded []byte) *exposure {
	k, err := parseKey(encoded)
	if err != nil || k.length == 0 || uint64(k.slot) >= uint64(len(m.exposures)) || m.exposures[k.slot].key != k {
		return nil
	}
	return m.exposures[k.slot]
}
