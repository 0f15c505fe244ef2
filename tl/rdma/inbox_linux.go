package rdma

import "github.com/tagwire/tagwire/tl"

// An inbox holds the packets that have arrived, and accounts for the link's window.
// Each buffer of that is, in turn, granted, arrived, emptied and owed.
type inbox struct {
	pool   *pool
	window int

	granted int // the peer has a credit for it, or has used one on a packet not yet seen

	arrived      [maxWindow]arrival
	first, count uint

	emptied []uint16 // not yet posted again
	owed    int      // posted, and the peer has not been told
}

type arrival struct {
	buffer uint16
	frames []byte // those not yet delivered
}

// add queues a packet that has used a credit.
func (in *inbox) add(buffer uint16, frames []byte) error {
	if in.granted == 0 {
		in.discard(buffer)
		return protocolError("a packet came without credit")
	}
	in.granted--
	in.arrived[(in.first+in.count)%maxWindow] = arrival{buffer, frames}
	in.count++
	return nil
}

// discard takes a buffer whose packet is done with, or will not be delivered.
func (in *inbox) discard(buffer uint16) { in.emptied = append(in.emptied, buffer) }

func (in *inbox) discardFirst() {
	in.discard(in.arrived[in.first%maxWindow].buffer)
	in.first++
	in.count--
}

func (in *inbox) discardAll() {
	for in.count > 0 {
		in.discardFirst()
	}
}

// deliver hands over frames until none is left or the receiver wants no more.
func (in *inbox) deliver(to tl.Receiver) (delivered bool, err error) {
	for more := true; more && in.count > 0; {
		a := &in.arrived[in.first%maxWindow]
		if len(a.frames) > 0 {
			h, body, rest, err := cutFrame(a.frames)
			if err != nil {
				in.discardAll()
				return delivered, err
			}
			a.frames, delivered = rest, true
			more = to.Deliver(h, body)
		}
		if len(a.frames) == 0 {
			in.discardFirst()
		}
	}
	return delivered, nil
}

// worthReposting reports whether enough buffers are empty to be worth a call.
func (in *inbox) worthReposting() bool { return len(in.emptied) >= in.window/4 }

// peerNeedsCredit reports whether credits are worth a packet of their own. It takes several,
// so such packets do not answer each other for ever.
func (in *inbox) peerNeedsCredit() bool { return len(in.emptied)+in.owed >= in.window/2 }

// repost turns empty buffers into credits that are owed. A window that is in use
// grows or shrinks to its share of the pool, but some credit is always returned.
func (in *inbox) repost() error {
	n := len(in.emptied)
	if n == 0 {
		return nil
	}
	err := in.pool.post(in.emptied)
	change := in.pool.resize(in.window, n/2)
	in.emptied = in.emptied[:0]
	in.window += change
	in.owed += n + change
	return err
}

// grant returns the credits for a packet to carry.
func (in *inbox) grant() int {
	n := in.owed
	in.granted, in.owed = in.granted+n, 0
	return n
}
