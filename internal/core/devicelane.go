package core

import (
	"errors"
	"slices"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/progress"
	"github.com/tagwire/tagwire/internal/staging"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/rndv"
	"github.com/tagwire/tagwire/tl"
)

// devices is what a session keeps for messages in device memory.
type devices struct {
	shared   bool        // both workers have a device lane
	sameUser bool        // the peer is known to run under this process's user id
	path     *devicePath // nil until it is needed, and after the end
	inUse    bool        // the lane has carried a message
	refusal  error       // why it did not carry the last that it was offered
	route    tl.Route

	eager, pieces staging.Download
}

// A devicePath is the device lane's part of a session. It carries no frames. It is a source
// of the engine, and its link's [tl.DeviceEndpoint].
type devicePath struct {
	session *Session
	link    tl.DeviceLink
	entry   progress.Entry
}

// Lanes returns the names of the lanes in use, best first.
func (sess *Session) Lanes() []string {
	switch {
	case sess.lane == "":
		return nil
	case sess.devices.inUse:
		return []string{sess.worker.config.DeviceLaneName, sess.lane}
	}
	return []string{sess.lane}
}

// Refusals returns the reasons why better lanes are not in use.
func (sess *Session) Refusals() []*endpoint.LaneError {
	if sess.devices.refusal == nil {
		return sess.refusals
	}
	return append([]*endpoint.LaneError{{Lane: sess.worker.config.DeviceLaneName, Err: sess.devices.refusal}}, sess.refusals...)
}

// Route returns the way taken by the last message that was received into device
// memory. It is zero if there has been none.
func (sess *Session) Route() tl.Route { return sess.devices.route }

// triesDeviceLane reports whether device memory is offered to the device lane.
func (sess *Session) triesDeviceLane() bool {
	return sess.devices.shared && sess.worker.config.Protocol != rndv.Pieces
}

// deviceLink returns the device lane's link for a call that may give it work.
func (sess *Session) deviceLink() tl.DeviceLink {
	d := &sess.devices
	if d.path == nil {
		p := &devicePath{session: sess}
		p.entry.Source, d.path = p, p
		p.link = sess.worker.config.DeviceLane.Attach(p)
		sess.worker.Add(&p.entry)
	}
	sess.worker.MarkHot(&d.path.entry)
	return d.path.link
}

// recordDeviceResult notes that the device lane has carried a message, or why it has not.
func (sess *Session) recordDeviceResult(err error) {
	sess.devices.refusal = err
	if err == nil {
		sess.devices.inUse = true
		return
	}
	sess.worker.config.Logger.Debug("a message goes through the host", "peer", sess.peer, "lane", sess.worker.config.DeviceLaneName, "error", err)
}

// onKey takes the key that an announcement had promised.
func (sess *Session) onKey(h tl.Header, key []byte) error {
	m, err := sess.announcement(h)
	switch {
	case m == nil:
		return err
	case !m.keyDue:
		return errors.New("no key was promised")
	}
	m.keyDue, m.data = false, append(m.data, key...)
	if r := m.receive; r != nil && r.device != nil {
		r.device.requestGrant()
	}
	return nil
}

func (p *devicePath) SendNote(body []byte) {
	p.session.tell(wire.Header(wire.DeviceNote, 0, 0, 0), slices.Clone(body))
}

func (*devicePath) Routed(read tl.Completion, route tl.Route) {
	if r, ok := read.(*receive); ok && r.device != nil {
		r.device.route = route
	}
}

func (p *devicePath) Refused(cause error) { p.session.recordDeviceResult(cause) }
func (p *devicePath) SameUser() bool      { return p.session.devices.sameUser }

func (p *devicePath) Wake()      { p.session.worker.Wake(&p.entry) }
func (p *devicePath) Poll() bool { return p.link.Poll() }
func (p *devicePath) Arm() bool  { return p.link.Arm() }
func (*devicePath) Signalled()   {}
