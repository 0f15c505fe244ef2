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
	// minShare is what a link reserves when it joins: the smallest window, and one buffer for the
	// peer's last packet, which needs no credit.
	minShare = minWindow + 1
	// keptForNewLinks is the number of buffers that no window may grow into.
	keptForNewLinks = 8 * minShare

	// receiveID marks the identifier of a receive. The rest is the buffer's index.
	receiveID = 1 << 63
)

// A pool is a shared receive queue with its buffers. A buffer is either posted, or held by the
// link whose packet is in it. The pool never promises more buffers than it has, so no peer
// finds the queue empty, however the others use their credits.
type pool struct {
	memory   block
	requests []receiveRequest // one for each buffer, used only by the link that holds the buffer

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

// leave gives back a link's window, and reports whether no link is left. The extra buffer of
// minShare is not given back, because a device may lose the buffer that it was filling when a
// queue pair is destroyed. A pool therefore shrinks with use, and later links get a new pool.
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
