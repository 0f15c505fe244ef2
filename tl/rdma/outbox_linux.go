package rdma

import (
	"errors"

	"github.com/tagwire/tagwire/internal/sys/verbs"
)

const (
	ringSize  = 128 << 10
	sendDepth = 64 // packets that the device has not confirmed
	maxChain  = 4  // packets in one call

	// A packet requests a completion once this many packets or bytes have been sent without one. A
	// full outbox therefore always has a completion coming.
	signalPackets = sendDepth / 4
	signalBytes   = ringSize / 4
)

// An outbox builds packets in a registered ring, and posts them in chains. Positions
// count bytes from the link's start, and packets are numbered from 1.
type outbox struct {
	qp    *verbs.QP
	ring  block // has one more cache line after ringSize, for the link's last packet
	chain chain

	credits int
	filling []byte // the packet being built; nil if none is
	head    uint64 // where the packet being built starts, or else the next one
	tail    uint64 // all before this is confirmed

	sealed, confirmed uint64
	ends              [sendDepth]uint64 // where each unconfirmed packet ends, by its number
	signalled         struct{ packet, head uint64 }
}

func (o *outbox) open(d *device) error {
	return errors.Join(o.ring.open(d, ringSize+cacheLine, 0), o.chain.open(maxChain+1))
}

// canBegin reports whether the ring has room for a packet, and there are more than spare
// credits.
func (o *outbox) canBegin(spare int) bool {
	return o.credits > spare && o.sealed-o.confirmed < sendDepth && o.head+maxPacket-o.tail <= ringSize
}

func (o *outbox) begin() {
	o.credits--
	o.filling = o.ring.bytes[o.head%ringSize:][:preambleSize:maxPacket]
}

// seal ends the packet being built, and adds it to the chain.
func (o *outbox) seal(p preamble) {
	p.put(o.filling)
	o.filling = p.appendTrailer(o.filling)
	wr := o.add(int(o.head%ringSize), len(o.filling))
	o.head += uint64(len(o.filling)+cacheLine-1) &^ (cacheLine - 1)
	if left := ringSize - o.head%ringSize; left < maxPacket {
		o.head += left
	}
	o.filling, o.ends[o.sealed%sendDepth] = nil, o.head
	if o.sealed-o.signalled.packet >= signalPackets || o.head-o.signalled.head >= signalBytes {
		wr.Flags |= verbs.Signaled
		o.signalled.packet, o.signalled.head = o.sealed, o.head
	}
}

// sealLast adds the link's last packet, which needs neither credit nor room.
func (o *outbox) sealLast(epoch uint32) {
	preamble{last: true, epoch: epoch}.put(o.ring.bytes[ringSize:])
	o.add(ringSize, preambleSize).Flags |= verbs.Signaled
}

func (o *outbox) add(offset, n int) *verbs.SendWR {
	o.sealed++
	wr := o.chain.add(o.sealed, verbs.OpSend, o.ring.sge(offset, n))
	if n <= int(o.qp.Cap.Inline) {
		wr.Flags = verbs.Inline
	}
	return wr
}

// confirm notes that the peer's device has the given packet, and so all before it.
func (o *outbox) confirm(packet uint64) { o.confirmed, o.tail = packet, o.ends[packet%sendDepth] }

func (o *outbox) close() error { return errors.Join(o.ring.close(), o.chain.close()) }

// A chain gathers work requests for one call.
type chain struct {
	requests []sendRequest
	n        int
	posted   uint64
}

type sendRequest struct {
	wr  verbs.SendWR
	sge verbs.SGE
}

func (c *chain) open(size int) (err error) {
	c.requests, err = verbs.Map[sendRequest](size)
	return err
}

func (c *chain) add(id uint64, op verbs.Opcode, local verbs.SGE) *verbs.SendWR {
	r := &c.requests[c.n]
	r.sge = local
	r.wr = verbs.SendWR{ID: id, Op: op, SGEs: &r.sge, NumSGE: 1}
	if c.n > 0 {
		c.requests[c.n-1].wr.Next = &r.wr
	}
	c.n++
	return &r.wr
}

func (c *chain) post(qp *verbs.QP) error {
	if c.n == 0 {
		return nil
	}
	c.posted += uint64(c.n)
	c.n = 0
	_, err := qp.PostSend(&c.requests[0].wr)
	return err
}

func (c *chain) close() error { return verbs.Unmap(c.requests) }
