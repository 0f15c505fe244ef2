package verbs

import (
	"errors"
	"syscall"
)

var (
	createChannel  = declare("ibv_create_comp_channel")
	destroyChannel = declare("ibv_destroy_comp_channel")
	createCQ       = declare("ibv_create_cq")
	destroyCQ      = declare("ibv_destroy_cq")
	getCQEvent     = declare("ibv_get_cq_event")
	ackCQEvents    = declare("ibv_ack_cq_events")

	errPoll = errors.New("ibv_poll_cq failed")
)

// A Channel signals completions on the queues that were armed by [CQ.Notify].
type Channel struct {
	d *Device
	c *cChannel

	args        [3]uintptr
	cq, context uintptr // where the library puts an event
}

// NewChannel makes a completion channel.
func (d *Device) NewChannel() (*Channel, error) {
	r, err := createChannel.create(address(d.c))
	if err != nil {
		return nil, err
	}
	ch := &Channel{d: d, c: at[cChannel](r)}
	if err := setNonblock(ch.c.fd); err != nil {
		return nil, errors.Join(err, ch.Close())
	}
	return ch, nil
}

// FD returns a descriptor that is readable while an event waits. The channel owns it, so
// duplicate it to make an [os.File].
func (ch *Channel) FD() int { return int(ch.c.fd) }

// Take takes one event and acknowledges it. It reports false at once if none waits.
func (ch *Channel) Take() (bool, error) {
	ch.args = [...]uintptr{address(ch.c), address(&ch.cq), address(&ch.context)}
	ch.d.calls.Add(1)
	r, errno := getCQEvent.withErrno(ch.args[:])
	if int32(r) != 0 {
		if errno == syscall.EAGAIN {
			return false, nil
		}
		return false, getCQEvent.failed(errno)
	}
	ch.args[0], ch.args[1] = ch.cq, 1
	ch.d.call(ackCQEvents.Addr, ch.args[:2])
	return true, nil
}

// Close frees the channel. Close its queues first.
func (ch *Channel) Close() error { return destroyChannel.check(address(ch.c)) }

// A CQ is a completion queue.
type CQ struct {
	d *Device
	c uintptr

	args [3]uintptr
	into *WC // keeps the argument of a call alive, and off the stack
}

// NewCQ makes a queue for at least size completions. ch may be nil.
func (d *Device) NewCQ(size int, ch *Channel) (*CQ, error) {
	var channel uintptr
	if ch != nil {
		channel = address(ch.c)
	}
	r, err := createCQ.create(address(d.c), uintptr(size), 0, channel, 0)
	if err != nil {
		return nil, err
	}
	return &CQ{d: d, c: r}, nil
}

// Poll moves completions to the start of into, which must not be empty, and returns
// their number.
func (q *CQ) Poll(into []WC) (int, error) {
	q.into = &into[0]
	q.args = [...]uintptr{q.c, uintptr(len(into)), address(q.into)}
	n := int32(q.d.call(q.d.c.pollCQ, q.args[:]))
	q.into = nil
	if n < 0 {
		return 0, errPoll
	}
	return int(n), nil
}

// Notify asks for one event at the next completion. Those in the queue already raise
// none, so poll again before sleeping.
func (q *CQ) Notify() error {
	q.args[0], q.args[1] = q.c, 0
	return posted("ibv_req_notify_cq", q.d.call(q.d.c.reqNotifyCQ, q.args[:2]))
}

// Close frees the queue. Close its queue pairs first.
func (q *CQ) Close() error { return destroyCQ.check(q.c) }
