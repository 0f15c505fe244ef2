package core

import (
	"errors"
	"slices"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/progress"
	"github.com/tagwire/tagwire/internal/staging"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/rndv"
	"github.com/tagwire/tagwire/tl"
)

// devices is what a connection keeps for messages in device memory.
type devices struct {
	shared    bool       // both workers have a device lane
	sameUser  bool       // the peer is known to run under this process's user id
	companion *companion // nil until it is needed, and after the end
	inUse     bool       // the lane has carried a message
	refusal   error      // why it did not carry the last that it was offered
	route     device.Route

	eager, pieces staging.Download
}

// A companion is the device lane's part of a connection. It is a source of its own,
// and its link's host.
type companion struct {
	session *Session
	link    device.Link
	entry   progress.Entry
}

// Lanes returns the names of the lanes in use, best first.
func (c *Session) Lanes() []string {
	switch {
	case c.lane == "":
		return nil
	case c.devices.inUse:
		return []string{c.worker.config.DeviceLaneName, c.lane}
	}
	return []string{c.lane}
}

// Refusals returns the reasons why better lanes are not in use.
func (c *Session) Refusals() []*endpoint.LaneError {
	if c.devices.refusal == nil {
		return c.refusals
	}
	return append([]*endpoint.LaneError{{Lane: c.worker.config.DeviceLaneName, Err: c.devices.refusal}}, c.refusals...)
}

// Route returns the way taken by the last message that was received into device
// memory. It is zero if there has been none.
func (c *Session) Route() device.Route { return c.devices.route }

// triesDeviceLane reports whether device memory is offered to the device lane.
func (c *Session) triesDeviceLane() bool {
	return c.devices.shared && c.worker.config.Protocol != rndv.Pieces
}

// deviceLink returns the device lane's link for a call that may give it work.
func (c *Session) deviceLink() device.Link {
	d := &c.devices
	if d.companion == nil {
		p := &companion{session: c}
		p.entry.Source, d.companion = p, p
		p.link = c.worker.config.DeviceLane.Attach(p)
		c.worker.Add(&p.entry)
	}
	return d.companion.use()
}

// exposeDevice returns a key, or nil if the bytes must go through the host.
func (c *Session) exposeDevice(s device.Span) []byte {
	key, err := c.deviceLink().Expose(nil, s)
	if err != nil {
		c.recordDeviceResult(err)
		return nil
	}
	return key
}

// recordDeviceResult notes that the device lane has carried a message, or why it has not.
func (c *Session) recordDeviceResult(err error) {
	c.devices.refusal = err
	if err == nil {
		c.devices.inUse = true
		return
	}
	c.worker.config.Logger.Debug("a message goes through the host", "peer", c.peer, "lane", c.worker.config.DeviceLaneName, "error", err)
}

// onKey takes the key that an announcement had promised.
func (c *Session) onKey(h tl.Header, key []byte) error {
	m, err := c.announcement(h)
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

func (p *companion) use() device.Link {
	p.session.worker.Heat(&p.entry)
	return p.link
}

func (p *companion) Note(body []byte) {
	if c := p.session; c.ended == nil && !c.closing.sentAck {
		c.control = append(c.control, frame{wire.Header(wire.Note, 0, 0, 0), slices.Clone(body)})
		c.schedule()
	}
}

func (p *companion) SameUser() bool { return p.session.devices.sameUser }

func (p *companion) Wake()      { p.session.worker.Wake(&p.entry) }
func (p *companion) Poll() bool { return p.link.Poll() }
func (p *companion) Arm() bool  { return p.link.Arm() }
func (*companion) Signalled()   {}
