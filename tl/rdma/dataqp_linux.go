package rdma

import (
	"errors"
	"fmt"
	"time"

	"github.com/tagwire/tagwire/internal/sys/verbs"
)

const (
	maxDevices  = 4
	dataQPDepth = 8         // requests in flight
	stripe      = 256 << 10 // the most that one request moves

	// stallLimit is how long a device may keep requests without completing one. It
	// should give up by itself before that, but nothing may hang if it does not.
	stallLimit = 5 * time.Second
)

// A path is a queue pair for reads and writes, on one device.
type dataQP struct {
	device *device
	route  verbs.Route
	chunk  int // stripe, or less if either device demands it
	queue  queue
	qp     *verbs.QP // nil once closed
	chain  chain

	// Requests are numbered from 0, and complete in order.
	begun, ended uint64
	owners       [dataQPDepth]*transfer // nil for the trial

	lastActive time.Time // when a request last completed, or came to an idle path
	timeouts   int       // times in a row that the peer's device has not answered
	bytes      uint64    // asked for so far
}

func (p *dataQP) open(d *device) (err error) {
	p.device = d
	// The queue may also hold completions from before a reset.
	if err := errors.Join(p.queue.open(d, 2*dataQPDepth), p.chain.open(dataQPDepth)); err != nil {
		return err
	}
	return p.create()
}

func (p *dataQP) create() (err error) {
	p.qp, err = p.device.NewQP(p.queue.cq, p.queue.cq, nil, verbs.QPCap{SendWR: dataQPDepth, SendSGE: 1, RecvWR: 1, RecvSGE: 1})
	return err
}

// connect readies a queue pair that is new. Each epoch starts from
// another sequence number, so that a packet left over from the last is out of place.
func (p *dataQP) connect(epoch uint32) error {
	const spread, mask = 0x9e3779, 1<<24 - 1
	p.route.PSN = epoch * spread & mask
	p.route.PeerPSN = p.route.PSN
	if err := p.qp.Init(p.device.port, verbs.RemoteRead|verbs.RemoteWrite); err != nil {
		return err
	}
	return p.qp.Connect(p.route)
}

func (p *dataQP) busy() bool { return p.begun != p.ended }
func (p *dataQP) full() bool { return p.begun-p.ended == dataQPDepth }

// stage adds a request to those that post will make.
func (p *dataQP) stage(owner *transfer, op verbs.Opcode, local verbs.SGE, remote uint64, key uint32) {
	if !p.busy() {
		p.lastActive = time.Now()
	}
	wr := p.chain.add(p.begun, op, local)
	wr.Flags, wr.RemoteAddr, wr.RKey = verbs.Signaled, remote, key
	p.owners[p.begun%dataQPDepth] = owner
	p.begun++
	p.bytes += uint64(local.Len)
}

func (p *dataQP) post() error { return p.chain.post(p.qp) }

// takeCompletions takes in completions. After an error the path must be reset.
func (p *dataQP) takeCompletions() (some bool, err error) {
	batch, err := p.queue.poll()
	for i := range batch {
		switch wc := &batch[i]; {
		case wc.ID < p.ended: // from before a reset
		case wc.Status == verbs.Success:
			p.endRequest(nil)
			p.timeouts, p.lastActive = 0, time.Now()
		default:
			if wc.Status == verbs.RetryExceeded {
				p.timeouts++
			}
			return true, fmt.Errorf("%s: %v", p.device.Name, wc.Status)
		}
	}
	return len(batch) > 0, err
}

// checkStall is for a busy path on which takeCompletions has just found nothing.
func (p *dataQP) checkStall() error {
	if time.Since(p.lastActive) < stallLimit {
		return nil
	}
	p.timeouts++
	return fmt.Errorf("%s has completed nothing in %v", p.device.Name, stallLimit)
}

func (p *dataQP) endRequest(err error) {
	if t := p.owners[p.ended%dataQPDepth]; t != nil {
		t.inFlight--
		t.fail(err)
	}
	p.ended++
}

// replace stops all traffic in both directions by destroying the queue pair, and makes a new
// one. A reset would not do: Soft-RoCE may never again serve one that was reset while busy.
func (p *dataQP) replace() error {
	if p.qp == nil {
		return nil
	}
	err := destroyQP(p.qp)
	return errors.Join(err, p.create())
}

// failRequests fails the requests of a queue pair that has been replaced.
func (p *dataQP) failRequests(cause error) error {
	p.chain.n = 0
	for p.busy() {
		p.endRequest(cause)
	}
	_, err := p.queue.poll() // makes room for the completions of the next epoch
	return err
}

func (p *dataQP) close() (err error) {
	if p.qp != nil {
		err = p.qp.Close()
		p.qp = nil
	}
	return errors.Join(err, p.queue.close(), p.chain.close())
}
