package rdma

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tagwire/tagwire/internal/sys/verbs"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

var (
	errScattered = errors.New("the buffer is not one run of host memory")
	errStopped   = errors.New("the transfer was stopped")
)

// A transfer is a read or write that is under way.
type transfer struct {
	done  tl.Completion
	op    verbs.Opcode
	lease lease
	paths []*path

	localKeys, remoteKeys [maxPaths]uint32
	local, remote         uint64 // the addresses of the first byte not yet asked for
	left                  int    // bytes not yet asked for
	inFlight              int    // requests
	err                   error
}

// fail keeps the transfer's first error, and has it ask for no more.
func (t *transfer) fail(err error) {
	if err != nil && t.err == nil {
		t.err, t.left = err, 0
	}
}

func (t *transfer) over() bool { return t.left == 0 && t.inFlight == 0 }

func (m *mover) StartRead(dst mem.Buffer, key []byte, offset, n int, done tl.Completion) error {
	return m.start(tl.ReadAccess, dst, key, offset, n, done)
}

func (m *mover) StartWrite(src mem.Buffer, key []byte, offset, n int, done tl.Completion) error {
	return m.start(tl.WriteAccess, src, key, offset, n, done)
}

func (m *mover) start(access tl.Access, buf mem.Buffer, encoded []byte, offset, n int, done tl.Completion) error {
	if m.down != nil {
		return m.down
	}
	k, err := parseKey(encoded)
	if err == nil {
		err = k.allows(access, offset, n, m.epoch)
	}
	local, contiguous := buf.Bytes()
	switch {
	case err != nil:
		return err
	case !contiguous:
		return errScattered
	case !within(offset, n, uint64(len(local))):
		return fmt.Errorf("%d bytes at %d are not within the %d at hand", n, offset, len(local))
	}
	local = local[offset : offset+n]

	if len(m.idle) == 0 {
		m.idle = append(m.idle, new(transfer))
	}
	t := m.idle[len(m.idle)-1]
	t.done, t.paths, t.remoteKeys = done, m.stripes(n), k.remote
	t.local, t.remote, t.left, t.err = verbs.Addr(local), k.address+uint64(offset), n, nil
	if err := t.register(local, access); err != nil {
		return errors.Join(err, t.lease.end())
	}
	m.idle, m.active = m.idle[:len(m.idle)-1], append(m.active, t)
	m.feed()
	return nil
}

// register lets the transfer's devices reach this side's buffer.
func (t *transfer) register(local []byte, access tl.Access) (err error) {
	var needs verbs.Access
	if t.op = verbs.OpWrite; access == tl.ReadAccess {
		t.op, needs = verbs.OpRead, verbs.LocalWrite
	}
	for i, p := range t.paths {
		if t.localKeys[i], err = t.lease.addLocal(i, p.device, local, needs); err != nil {
			return err
		}
	}
	return nil
}

// Stop leaves the requests in flight to finish, which the devices see to by themselves.
func (m *mover) Stop(done tl.Completion) {
	for _, t := range m.active {
		if t.done == done && t.left > 0 {
			t.fail(errStopped)
		}
	}
}

// feed fills the paths with requests, from each transfer in turn.
func (m *mover) feed() {
	for skipped := 0; skipped < len(m.active); skipped++ {
		if m.turn = (m.turn + 1) % len(m.active); m.active[m.turn].stageNext() {
			skipped = -1
		}
	}
	for _, p := range m.paths {
		if err := p.post(); err != nil {
			m.remake(err)
		}
	}
}

// stageNext asks for the next chunk on the path that has least to do, if one has room.
func (t *transfer) stageNext() bool {
	if t.left == 0 {
		return false
	}
	best := 0
	for i, p := range t.paths {
		if p.begun-p.ended < t.paths[best].begun-t.paths[best].ended {
			best = i
		}
	}
	p := t.paths[best]
	if p.full() {
		return false
	}
	n := min(t.left, p.chunk)
	p.stage(t, t.op, verbs.SGE{Addr: t.local, Len: uint32(n), LKey: t.localKeys[best]}, t.remote, t.remoteKeys[best])
	t.local, t.remote, t.left = t.local+uint64(n), t.remote+uint64(n), t.left-n
	t.inFlight++
	return true
}

// move advances the transfers, and reports whether any has ended.
func (m *mover) move() (ended bool) {
	m.reapPaths()
	m.feed()
	for {
		i := slices.IndexFunc(m.active, (*transfer).over)
		if i < 0 {
			return ended
		}
		t := m.active[i]
		m.active, m.idle = slices.Delete(m.active, i, i+1), append(m.idle, t)
		t.fail(t.lease.end())
		done := t.done
		t.done, ended = nil, true
		done.Transferred(t.err)
	}
}
