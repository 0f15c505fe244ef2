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
	done       tl.Completion
	op         verbs.Opcode
	queuePairs []*dataQP

	remoteKeys    [maxDevices]uint32
	local, remote uint64 // the addresses of the first byte not yet requested
	left          int    // bytes not yet requested
	inFlight      int    // requests
	err           error

	// Registering and deregistering the local buffer are system calls, so a goroutine makes
	// them. While inBackground is set, that goroutine owns the fields below.
	inBackground  atomic.Bool
	registration  registration
	toRegister    []byte // nil if the goroutine is to deregister
	backgroundErr error
	background    func() // the goroutine's body, made once so that starting it allocates nothing
}

// fail keeps the transfer's first error, and stops it from making more requests.
func (t *transfer) fail(err error) {
	if err != nil && t.err == nil {
		t.err, t.left = err, 0
	}
}

func (t *transfer) over() bool { return t.left == 0 && t.inFlight == 0 && !t.inBackground.Load() }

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
	t.done, t.queuePairs, t.remoteKeys, t.op = done, m.stripes(n), k.remote, verbs.OpWrite
	if request.Access == tl.ReadAccess {
		t.op = verbs.OpRead
	}
	t.local, t.remote, t.left, t.err = verbs.Addr(local), k.address+uint64(request.RemoteOffset), n, nil
	t.backgroundErr = nil
	if !t.registration.tryAddLocal(m.devices[:len(t.queuePairs)], local) {
		t.toRegister = local
		m.startBackground(t)
	}
	m.postRequests()
	return true, nil
}

// startBackground starts the goroutine that registers t.toRegister, or ends t's registration.
func (m *remoteMemory) startBackground(t *transfer) {
	if t.background == nil {
		t.background = func() {
			defer m.background.Done()
			if t.toRegister != nil {
				t.backgroundErr = t.register(m.devices[:len(t.queuePairs)])
			} else {
				t.backgroundErr = t.registration.end()
			}
			t.toRegister = nil
			t.inBackground.Store(false)
			m.wake()
		}
	}
	t.inBackground.Store(true)
	m.background.Add(1)
	go t.background()
}

func (t *transfer) register(devices []*device) error {
	var access verbs.Access
	if t.op == verbs.OpRead {
		access = verbs.LocalWrite
	}
	for i, d := range devices {
		err := t.registration.addLocal(i, d, t.toRegister, access)
		if err != nil {
			return err
		}
	}
	return nil
}

// StopTransfer makes no more requests. The devices finish those in flight without the peer's
// process.
func (m *remoteMemory) StopTransfer(done tl.Completion) {
	for _, t := range m.active {
		if t.done == done && t.left > 0 {
			t.fail(errStopped)
		}
	}
}

// postRequests fills the queue pairs with requests, from each transfer in turn.
func (m *remoteMemory) postRequests() {
	if m.unusable != nil {
		return
	}
	for skipped := 0; skipped < len(m.active); skipped++ {
		m.turn = (m.turn + 1) % len(m.active)
		if m.active[m.turn].stageNext() {
			skipped = -1
		}
	}
	for _, q := range m.queuePairs {
		err := q.post()
		if err != nil {
			m.startEpoch(err)
			return
		}
	}
}

// stageNext stages the next chunk on the least busy queue pair, and reports whether it could.
func (t *transfer) stageNext() bool {
	if t.inBackground.Load() {
		return false
	}
	t.fail(t.backgroundErr)
	if t.left == 0 {
		return false
	}
	best := 0
	for i, q := range t.queuePairs {
		if q.begun-q.ended < t.queuePairs[best].begun-t.queuePairs[best].ended {
			best = i
		}
	}
	q := t.queuePairs[best]
	if q.full() {
		return false
	}
	n := min(t.left, q.chunk)
	q.stage(t, t.op, verbs.SGE{Addr: t.local, Len: uint32(n), LKey: t.registration.localKey(best)}, t.remote, t.remoteKeys[best])
	t.local, t.remote, t.left = t.local+uint64(n), t.remote+uint64(n), t.left-n
	t.inFlight++
	return true
}

// advance moves the transfers and the epoch on, and reports whether any transfer has ended.
// A transfer ends only after its buffer has been deregistered.
func (m *remoteMemory) advance() (ended bool) {
	m.pollQueuePairs()
	m.postRequests()
	m.advanceEpoch()
	for {
		i := slices.IndexFunc(m.active, (*transfer).over)
		if i < 0 {
			return ended
		}
		t := m.active[i]
		t.fail(t.backgroundErr)
		if !t.registration.tryEnd() {
			m.startBackground(t)
			continue
		}
		m.active, m.idle = slices.Delete(m.active, i, i+1), append(m.idle, t)
		done := t.done
		t.done, ended = nil, true
		done.Transferred(t.err)
	}
}
