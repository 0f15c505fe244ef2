package rdma

import (
	"errors"
	"sync"

	"github.com/tagwire/tagwire/internal/sys/verbs"
)

const (
	poolBuffers = 256
	// A link's window is the number of buffers that are promised to its peer.
	minWindow, maxWindow = 8, 64
	// minShare is what a link takes on joining: the least window, and a buffer for the
	// peer's last packet, which needs no credit.
	minShare = minWindow + 1
	// keptForNewLinks is the number of buffers that no window may grow into.
	keptForNewLinks = 8 * minShare

	// receiveID marks the identifier of a receive. The rest is the buffer's index.
	receiveID = 1 << 63
)

// A pool is a shared receive queue with its buffers. Each is either posted or held by
// the link whose packet it has. No more are promised to peers than there are, so no
// peer finds the queue empty, whatever the others do with their credits.
type pool struct {
	memory   block
	requests []receiveRequest // one a buffer, used only by whoever holds that

	mu         sync.Mutex
	srq        *verbs.SRQ
	links      int
	unpromised int
}

type receiveRequest struct {
	wr  verbs.RecvWR
	sge verbs.SGE
}

func newPool(d *device) (_ *pool, err error) {
	p := &pool{unpromised: poolBuffers}
	defer func() {
		if err != nil {
			err = errors.Join(err, p.close())
		}
	}()
	if err := p.memory.open(d, poolBuffers*maxPacket, verbs.LocalWrite); err != nil {
		return nil, err
	}
	p.requests, err = verbs.Map[receiveRequest](poolBuffers)
	if err != nil {
		return nil, err
	}
	p.srq, err = d.NewSRQ(poolBuffers)
	if err != nil {
		return nil, err
	}
	var all [poolBuffers]uint16
	for i := range p.requests {
		r := &p.requests[i]
		r.sge = p.memory.sge(i*maxPacket, maxPacket)
		r.wr = verbs.RecvWR{ID: receiveID | uint64(i), SGEs: &r.sge, NumSGE: 1}
		all[i] = uint16(i)
	}
	return p, p.post(all[:])
}

func (p *pool) buffer(i uint16) []byte { return p.memory.bytes[int(i)*maxPacket:][:maxPacket] }

// post gives buffers back to the device, in one call.
func (p *pool) post(buffers []uint16) error {
	var first *verbs.RecvWR
	for _, i := range buffers {
		p.requests[i].wr.Next, first = first, &p.requests[i].wr
	}
	if first == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	_, err := p.srq.Post(first)
	return err
}

// join reserves a minShare, if one is left.
func (p *pool) join() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.unpromised < minShare {
		return false
	}
	p.unpromised -= minShare
	p.links++
	return true
}

// resize moves a window towards its fair share, by at most step, and returns the change.
func (p *pool) resize(window, step int) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	share := min(max((poolBuffers-keptForNewLinks)/p.links, minWindow), maxWindow)
	change := max(min(share-window, step, max(p.unpromised-keptForNewLinks, 0)), -step)
	p.unpromised -= change
	return change
}

// leave returns a minShare, and reports whether it was the last. Its extra buffer is
// never promised again: a device may lose the one that it was filling when a queue
// pair goes. So a pool shrinks with use, and new links get a new one.
func (p *pool) leave(window int) (empty bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unpromised += window
	p.links--
	return p.links == 0
}

func (p *pool) close() (err error) {
	if p.srq != nil {
		err = p.srq.Close()
	}
	return errors.Join(err, p.memory.close(), verbs.Unmap(p.requests))
}
