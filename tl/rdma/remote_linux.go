package rdma

import (
	"errors"
	"net"
	"sync"
)

// maxTimeouts is how many transfers in a row may wait out a path that does not answer,
// before the link does without its paths.
const maxTimeouts = 2

var (
	errReplacing = errors.New("the link's paths are being remade")
	errEvicted   = errors.New("the link's paths were reset to take a buffer back")
)

// A remoteMemory is the part of a link that reads and writes.
//
// When a path breaks, all are remade. The side that finds out replaces its queue pairs and
// starts a new epoch, which its packets then carry. Each side connects the new ones once it
// has heard the numbers of the other's, and so knows that those of the old epoch are gone.
type remoteMemory struct {
	dataQPs  []*dataQP
	devices  []*device // of the paths; it never changes after the set-up
	epoch    uint32
	unusable error // why the paths cannot be used now
	disabled bool  // they never can again

	active, idle []*transfer
	turn         int // the index in active of the transfer to serve next

	registering sync.WaitGroup // goroutines that register transfers' buffers
	wake        func()         // asks for a Poll

	exposures []*exposure // by slot
	freeSlots []uint32    // slots
}

// startEpoch begins a new epoch.
func (m *remoteMemory) startEpoch(cause error) {
	m.epoch++
	if !m.disabled {
		m.unusable = errReplacing
	}
	for _, p := range m.dataQPs {
		if err := p.reset(cause); err != nil {
			m.disable(err)
		} else if p.timeouts >= maxTimeouts {
			m.disable(cause)
		}
	}
	for _, t := range m.active {
		if t.left > 0 {
			t.fail(cause)
		}
	}
}

func (m *remoteMemory) disable(cause error) {
	m.dataQPs[0].device.logger.Warn("long messages to a peer are now copied, because an RDMA path has failed", "error", cause)
	m.unusable, m.disabled = cause, true
}

// followEpoch follows the epoch of the peer, which is never more than one away.
func (m *remoteMemory) followEpoch(news preamble) error {
	theirs := news.epoch
	switch theirs {
	case m.epoch - 1:
		return nil
	case m.epoch + 1:
		m.startEpoch(errReplacing)
	case m.epoch:
	default:
		return protocolError("a packet is of epoch %d, in epoch %d", theirs, m.epoch)
	}
	if m.unusable == nil || m.disabled || !news.hasTrailer {
		return nil
	}
	m.unusable = nil
	for i, p := range m.dataQPs {
		p.route.PeerQP = news.qpNumbers[i]
		if err := p.connect(m.epoch); err != nil {
			m.disable(err)
			break
		}
	}
	return nil
}

// qpNumbers returns the numbers of the paths' queue pairs.
func (m *remoteMemory) qpNumbers() (numbers [maxDevices]uint32) {
	for i, p := range m.dataQPs {
		if p.qp != nil {
			numbers[i] = p.qp.Num
		}
	}
	return numbers
}

// stripes returns the paths over which n bytes are spread.
func (m *remoteMemory) stripes(n int) []*dataQP { return m.dataQPs[:m.stripeCount(n)] }

func (m *remoteMemory) stripeCount(n int) int { return min(len(m.devices), 1+(n-1)/stripe) }

// pollDataQPs takes in the completions of transfers, and reports whether there were any.
func (m *remoteMemory) pollDataQPs() (some bool) {
	for _, p := range m.dataQPs {
		if p.busy() {
			reaped, err := p.takeCompletions()
			if !reaped && err == nil {
				err = p.checkStall()
			}
			some = some || reaped
			if err != nil {
				m.startEpoch(err)
			}
		}
	}
	return some
}

// armDataQPs reports whether every transfer is waiting for a device, which will signal.
func (m *remoteMemory) armDataQPs() bool {
	for _, p := range m.dataQPs {
		if p.busy() {
			if err := p.queue.arm(); err != nil {
				m.startEpoch(err)
			}
		}
	}
	if m.pollDataQPs() {
		return false
	}
	for _, t := range m.active {
		if t.over() {
			return false
		}
	}
	return true
}

// closeDataQPs lets go of every buffer, this side's and those open to the peer.
func (m *remoteMemory) closeDataQPs() (err error) {
	m.unusable, m.disabled = net.ErrClosed, true
	m.registering.Wait()
	for _, p := range m.dataQPs {
		err = errors.Join(err, p.close())
	}
	for _, t := range m.active {
		err = errors.Join(err, t.lease.end())
	}
	for _, e := range m.exposures {
		err = errors.Join(err, e.close())
	}
	m.dataQPs, m.active, m.exposures, m.freeSlots = nil, nil, nil, nil
	return err
}
