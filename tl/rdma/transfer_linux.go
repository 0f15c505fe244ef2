package rdma

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/tagwire/tagwire/internal/sys/verbs"
	"github.com/tagwire/tagwire/tl"
)

var (
	errScattered = errors.New("the buffer is not one run of host memory")
	errStopped   = errors.New("the transfer was stopped")
)

// A transfer is a read or write that is under way.
type transfer struct {
	done    tl.Completion
	op      verbs.Opcode
	lease   lease
	dataQPs []*dataQP

	localKeys, remoteKeys [maxDevices]uint32
	local, remote         uint64 // the addresses of the first byte not yet asked for
	left                  int    // bytes not yet asked for
	inFlight              int    // requests
	err                   error

	// While registering is set, another goroutine owns lease, localKeys and these.
	registering  atomic.Bool
	registerErr  error
	unregistered []byte // what that goroutine is to register
	background   func() // its body, which is made once so that starting it allocates nothing
}

// fail keeps the transfer's first error, and has it ask for no more.
func (t *transfer) fail(err error) {
	if err != nil && t.err == nil {
		t.err, t.left = err, 0
	}
}

func (t *transfer) over() bool { return t.left == 0 && t.inFlight == 0 && !t.registering.Load() }

func (*remoteMemory) MaxTransferLen() int { return math.MaxInt }

func (m *remoteMemory) StartTransfer(request tl.Transfer, done tl.Completion) (pending bool, err error) {
	if m.unusable != nil {
		return false, m.unusable
	}
	n := request.Len
	k, err := parseKey(request.Key)
	if err == nil {
		err = k.allows(request.Access, request.RemoteOffset, n, m.epoch)
	}
	local, contiguous := request.Local.Bytes()
	switch {
	case err != nil:
		return false, err
	case !contiguous:
		return false, errScattered
	case !within(request.LocalOffset, n, uint64(len(local))):
		return false, fmt.Errorf("%d bytes at %d are not within the %d at hand", n, request.LocalOffset, len(local))
	}
	local = local[request.LocalOffset:][:n]

	if len(m.idle) == 0 {
		m.idle = append(m.idle, new(transfer))
	}
	t := m.idle[len(m.idle)-1]
	m.idle, m.active = m.idle[:len(m.idle)-1], append(m.active, t)
	t.done, t.dataQPs, t.remoteKeys, t.op = done, m.stripes(n), k.remote, verbs.OpWrite
	if request.Access == tl.ReadAccess {
		t.op = verbs.OpRead
	}
	t.local, t.remote, t.left, t.err = verbs.Addr(local), k.address+uint64(request.RemoteOffset), n, nil
	m.register(t, local)
	m.postRequests()
	return true, nil
}

// register lets a transfer's devices reach this side's buffer. Unless it is cached on all
// of them, that is slow, and so is left to a goroutine.
func (m *remoteMemory) register(t *transfer, local []byte) {
	devices := m.devices[:len(t.dataQPs)]
	if !slices.ContainsFunc(devices, func(d *device) bool { return !mrCache.has(d, local, false) }) {
		t.registerErr = t.register(devices, local)
		return
	}
	if t.background == nil {
		t.background = func() {
			defer m.registering.Done()
			t.registerErr = t.register(m.devices[:len(t.dataQPs)], t.unregistered)
			t.unregistered = nil
			t.registering.Store(false)
			m.wake()
		}
	}
	t.unregistered = local
	t.registering.Store(true)
	m.registering.Add(1)
	go t.background()
}

func (t *transfer) register(devices []*device, local []byte) (err error) {
	var needs verbs.Access
	if t.op == verbs.OpRead {
		needs = verbs.LocalWrite
	}
	for i, d := range devices {
		t.localKeys[i], err = t.lease.addLocal(i, d, local, needs)
		if err != nil {
			return err
		}
	}
	return nil
}

// StopTransfer leaves the requests in flight to finish, which the devices see to by themselves.
func (m *remoteMemory) StopTransfer(done tl.Completion) {
	for _, t := range m.active {
		if t.done == done && t.left > 0 {
			t.fail(errStopped)
		}
	}
}

// postRequests fills the paths with requests, from each transfer in turn.
func (m *remoteMemory) postRequests() {
	for skipped := 0; skipped < len(m.active); skipped++ {
		m.turn = (m.turn + 1) % len(m.active)
		if m.active[m.turn].stageNext() {
			skipped = -1
		}
	}
	for _, p := range m.dataQPs {
		if err := p.post(); err != nil {
			m.startEpoch(err)
		}
	}
}

// stageNext asks for the next chunk on the path that has least to do, if one has room.
func (t *transfer) stageNext() bool {
	if t.registering.Load() {
		return false
	}
	t.fail(t.registerErr)
	if t.left == 0 {
		return false
	}
	best := 0
	for i, p := range t.dataQPs {
		if p.begun-p.ended < t.dataQPs[best].begun-t.dataQPs[best].ended {
			best = i
		}
	}
	p := t.dataQPs[best]
	if p.full() {
		return false
	}
	n := min(t.left, p.chunk)
	p.stage(t, t.op, verbs.SGE{Addr: t.local, Len: uint32(n), LKey: t.localKeys[best]}, t.remote, t.remoteKeys[best])
	t.local, t.remote, t.left = t.local+uint64(n), t.remote+uint64(n), t.left-n
	t.inFlight++
	return true
}

// advance advances the transfers, and reports whether any has ended.
func (m *remoteMemory) advance() (ended bool) {
	m.pollDataQPs()
	m.postRequests()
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
