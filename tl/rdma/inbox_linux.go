package rdma

import "github.com/tagwire/tagwire/tl"

// An inbox holds the packets that have arrived, and tracks the link's window: the receive
// buffers that are reserved for its peer. Each of those goes through the states granted,
// arrived, emptied and owed, and then starts again.
type inbox struct {
	pool   *pool
	window int

	granted int // buffers for which the peer has a credit, or has sent a packet not yet seen

	arrived      [maxWindow]arrival
	first, count uint

	emptied []uint16 // buffers to be posted again
	owed    int      // buffers posted again, whose credits have not been sent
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

// discard marks a buffer as emptied, whether or not its packet was delivered.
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

// peerNeedsCredit reports whether to send a packet only to return credits. That takes several
// credits, so two peers do not answer each other's credit packets for ever.
func (in *inbox) peerNeedsCredit() bool { return len(in.emptied)+in.owed >= in.window/2 }

// repost posts the emptied buffers again, and owes the peer their credits. It also moves the
// window towards its fair share of the pool, but always leaves some credit to return.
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
