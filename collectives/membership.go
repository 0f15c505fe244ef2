package collectives

import (
	"context"
	"time"

	"github.com/tagwire/tagwire/collectives/internal/membership"
	"github.com/tagwire/tagwire/endpoint"
)

// This file connects the membership machine to the worker. All of it runs under the lock.

func (j *job) onNotice(from *endpoint.Endpoint, body []byte) {
	n, ok := membership.Parse(body)
	sender, known := j.memberOf[from.Peer()]
	switch {
	case !ok || !known || n.Member >= len(j.members):
	case n.Kind == membership.KindTypeName:
		j.members[sender].types.learn(n.TypeID, n.Text)
	default:
		j.input(func() { j.membership.Receive(sender, n) })
	}
}

func (j *job) onEnd(e *endpoint.Endpoint) {
	member, known := j.memberOf[e.Peer()]
	if !known {
		return
	}
	end := membership.End{Err: withoutPeer(context.Cause(e.Context())), Connected: hasConnected(e), Exited: j.endProvesExit(e)}
	j.input(func() { j.membership.Ended(member, end) })
}

// hasConnected reports whether an endpoint has ever reached its peer.
func hasConnected(e *endpoint.Endpoint) bool { return len(e.Lanes()) > 0 }

// input calls f, which gives the machine an input, and then carries out the outputs. First it
// tells the machine if other ranks may have gone on without this one.
func (j *job) input(f func()) {
	if j.presence.warned() || j.worker.HasStalled() {
		j.membership.Suspect()
	}
	f()
	j.applyOutputs()
}

// applyOutputs carries out all the machine's outputs, in order.
func (j *job) applyOutputs() {
	for output := j.membership.Next(); output != nil; output = j.membership.Next() {
		j.apply(output)
	}
}

func (j *job) apply(output membership.Output) {
	switch o := output.(type) {
	case membership.Send:
		if e, ok := j.worker.Endpoint(j.members[o.To].id); ok {
			j.notify(e, o.Notice)
		}
	case membership.Broadcast:
		j.broadcast(o.Notice)
	case membership.Connect:
		j.connect(&j.members[o.Member])
	case membership.Disconnect:
		if e, ok := j.worker.Endpoint(j.members[o.Member].id); ok && (!o.IfConnecting || !hasConnected(e)) {
			e.Fail(o.Err)
		}
	case membership.WatchExit:
		j.watchExit(o.Member)
	case membership.Warn:
		j.warn(o.Member)
	case membership.SetTimer:
		time.AfterFunc(o.After, j.locked(func() { j.input(func() { j.membership.Expired(o.Timer) }) }))

	case membership.Created:
		j.comms[o.Group.Context] = newComm(j, o.Group, o.Parent)
	case membership.RankFailed:
		j.comms[o.Group.Context].onRankFailed(o.Cause)
	case membership.NoSenders:
		j.comms[o.Group.Context].endAnySource(errAllGone)
	case membership.Broken:
		j.comms[o.Group.Context].onBroken(o.Cause, o.Death)
	case membership.Left:
		j.comms[o.Group.Context].onLeft(o.Rank)
	case membership.LeaveAcked:
		if c := j.comms[o.Context]; c != nil && c.closing != nil {
			c.closing.onAck(o.Member)
		}
	case membership.Queried:
		j.comms[o.Group.Context].onQueried(o.Call)
	case membership.Answered:
		j.comms[o.Group.Context].executor.shortenQueries()
	case membership.ShrinkEnded:
		j.comms[o.Group.Context].onShrinkEnded(o.Result, o.Err)
	}
}

func (j *job) notify(to *endpoint.Endpoint, n membership.Notice) {
	_ = j.notices.Notify(to, n.Marshal()) // the arguments are valid
}

func (j *job) broadcast(n membership.Notice) {
	for _, e := range j.worker.Endpoints() {
		if e.Peer() != j.members[j.self].id {
			j.notify(e, n)
		}
	}
}

// connect opens the endpoint to a member, unless that has been done. The machine asks for
// that only on behalf of an open communicator, so the worker is not closing.
func (j *job) connect(m *member) {
	if m.endpoint != nil {
		return
	}
	e, err := j.worker.Open(m.workerAddress())
	if err != nil {
		panic("collectives: connecting with an open worker to a checked address: " + err.Error())
	}
	m.endpoint = e
}
