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
	errRemaking = errors.New("the link's paths are being remade")
	errEvicted  = errors.New("the link's paths were reset to take a buffer back")
)

// A remoteMemory is the part of a link that reads and writes.
//
// When a path breaks, all are remade. The side that finds out replaces its queue pairs and
// starts a new epoch, which its packets then carry. Each side connects the new ones once it
// has heard the numbers of the other's, and so knows that those of the old epoch are gone.
type remoteMemory struct {
	paths   []*path
	devices []*device // of the paths; it never changes after the set-up
	epoch   uint32
	down    error // why the paths cannot be used now
	lost    bool  // they never can again

	active, idle []*transfer
	turn         int // the index in active of the transfer to serve next

	registering sync.WaitGroup // goroutines that register transfers' buffers
	wake        func()         // asks for a Poll

	exposures []*exposure // by slot
	vacant    []uint32    // slots
}

// remake begins a new epoch.
func (m *remoteMemory) remake(cause error) {
	m.epoch++
	if !m.lost {
		m.down = errRemaking
	}
	for _, p := range m.paths {
		if err := p.reset(cause); err != nil {
			m.giveUp(err)
		} else if p.timeouts >= maxTimeouts {
			m.giveUp(cause)
		}
	}
	for _, t := range m.active {
		if t.left > 0 {
			t.fail(cause)
		}
	}
}

func (m *remoteMemory) giveUp(cause error) {
	m.paths[0].device.logger.Warn("long messages to a peer are now copied, because an RDMA path has failed", "error", cause)
	m.down, m.lost = cause, true
}

// followEpoch follows the epoch of the peer, which is never more than one away.
func (m *remoteMemory) followEpoch(news preamble) error {
	theirs := news.epoch
	switch theirs {
	case m.epoch - 1:
		return nil
	case m.epoch + 1:
		m.remake(errRemaking)
	case m.epoch:
	default:
		return protocolError("a packet is of epoch %d, in epoch %d", theirs, m.epoch)
	}
	if m.down == nil || m.lost || !news.renewed {
		return nil
	}
	m.down = nil
	for i, p := range m.paths {
		p.route.PeerQP = news.pairs[i]
		if err := p.connect(m.epoch); err != nil {
			m.giveUp(err)
			break
		}
	}
	return nil
}

// pairs returns the numbers of the paths' queue pairs.
func (m *remoteMemory) pairs() (numbers [maxPaths]uint32) {
	for i, p := range m.paths {
		if p.qp != nil {
			numbers[i] = p.qp.Num
		}
	}
	return numbers
}

// stripes returns the paths over which n bytes are spread.
func (m *remoteMemory) stripes(n int) []*path { return m.paths[:m.stripeCount(n)] }

func (m *remoteMemory) stripeCount(n int) int { return min(len(m.devices), 1+(n-1)/stripe) }

// reapPaths takes in the completions of transfers, and reports whether there were any.
func (m *remoteMemory) reapPaths() (some bool) {
	for _, p := range m.paths {
		if p.busy() {
			reaped, err := p.reap()
			if !reaped && err == nil {
				err = p.checkStall()
			}
			some = some || reaped
			if err != nil {
				m.remake(err)
			}
		}
	}
	return some
}

// armPaths reports whether every transfer is waiting for a device, which will signal.
func (m *remoteMemory) armPaths() bool {
	for _, p := range m.paths {
		if p.busy() {
			if err := p.queue.arm(); err != nil {
				m.remake(err)
			}
		}
	}
	if m.reapPaths() {
		return false
	}
	for _, t := range m.active {
		if t.over() {
			return false
		}
	}
	return true
}

// closePaths lets go of every buffer, this side's and those open to the peer.
func (m *remoteMemory) closePaths() (err error) {
	m.down, m.lost = net.ErrClosed, true
	m.registering.Wait()
	for _, p := range m.paths {
		err = errors.Join(err, p.close())
	}
	for _, t := range m.active {
		err = errors.Join(err, t.lease.end())
	}
	for _, e := range m.exposures {
		err = errors.Join(err, e.close())
	}
	m.paths, m.active, m.exposures, m.vacant = nil, nil, nil, nil
	return err
}
