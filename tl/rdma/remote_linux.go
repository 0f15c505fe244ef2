package rdma

import (
	"errors"
	"net"
	"slices"
	"sync"
)

// A remoteMemory is the part of a link that reads and writes.
type remoteMemory struct {
	queuePairs []*dataQP
	devices    []*device // one for each of queuePairs; it never changes after the set-up
	epochState

	active, idle []*transfer
	turn         int // the index in active of the transfer to serve next

	background sync.WaitGroup // the goroutines of transfers and of qpJobs
	wake       func()         // asks for a Poll

	exposures []*exposure // by slot; nil in a free one
	freeSlots []uint32
}

// stripes returns the queue pairs over which n bytes are spread.
func (m *remoteMemory) stripes(n int) []*dataQP { return m.queuePairs[:m.stripeCount(n)] }

func (m *remoteMemory) stripeCount(n int) int { return min(len(m.devices), 1+(n-1)/stripe) }

// pollQueuePairs takes the completions of transfers, and reports whether there were any.
func (m *remoteMemory) pollQueuePairs() (some bool) {
	for _, q := range m.queuePairs {
		if m.unusable != nil || !q.busy() {
			continue
		}
		found, err := q.takeCompletions()
		if !found && err == nil {
			err = q.checkStall()
		}
		some = some || found
		if err != nil {
			m.startEpoch(err)
		}
	}
	return some
}

// armQueuePairs reports whether all that is under way waits for a device or a goroutine, either
// of which will signal.
func (m *remoteMemory) armQueuePairs() bool {
	for _, q := range m.queuePairs {
		if m.unusable != nil || !q.busy() {
			continue
		}
		err := q.queue.arm()
		if err != nil {
			m.startEpoch(err)
		}
	}
	completed := m.pollQueuePairs()
	m.advanceEpoch()
	return !completed && !slices.ContainsFunc(m.active, (*transfer).over)
}

// closeQueuePairs ends the devices' and the peer's access to the buffers of every transfer, and
// of every exposure in the table.
func (m *remoteMemory) closeQueuePairs() (err error) {
	m.unusable, m.disabled = net.ErrClosed, true
	m.background.Wait()
	for _, q := range m.queuePairs {
		err = errors.Join(err, q.close())
	}
	for _, t := range m.active {
		err = errors.Join(err, t.registration.end())
	}
	for _, e := range m.exposures {
		if e != nil {
			err = errors.Join(err, e.free())
		}
	}
	m.queuePairs, m.active, m.exposures, m.freeSlots = nil, nil, nil, nil
	return err
}
