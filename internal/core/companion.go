package core

import (
	"errors"
	"slices"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/progress"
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

	eager, pieces download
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

// reads reports whether the device lane is to be tried.
func (d *devices) reads(c *Session) bool { return d.shared && c.worker.config.Protocol != rndv.Pieces }

// link returns the device lane's link for a call that may give it work.
func (d *devices) link(c *Session) device.Link {
	if d.companion == nil {
		p := &companion{session: c}
		p.entry.Source, d.companion = p, p
		p.link = c.worker.config.DeviceLane.Attach(p)
		c.worker.Add(&p.entry)
	}
	return d.companion.use()
}

// expose returns a key, or nil if the bytes must go through the host.
func (d *devices) expose(c *Session, s device.Span) []byte {
	key, err := d.link(c).Expose(nil, s)
	if err != nil {
		d.refuse(c, err)
		return nil
	}
	return key
}

func (d *devices) refuse(c *Session, err error) {
	d.refusal = err
	c.worker.config.Logger.Debug("a message goes through the host", "peer", c.peer, "lane", c.worker.config.DeviceLaneName, "error", err)
}

// record notes the result of a read by the device lane.
func (d *devices) record(c *Session, err error) {
	if err != nil {
		d.refuse(c, err)
		return
	}
	d.inUse, d.refusal = true, nil
}

var errPeerDidNotRead = errors.New("the peer could not read the buffer; its own endpoint says why")

// released takes the news that the peer has read got bytes of a device buffer.
func (d *devices) released(c *Session, got int) {
	if got > 0 {
		d.record(c, nil)
	} else {
		d.refuse(c, errPeerDidNotRead)
	}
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
		r.device.grant()
	}
	return nil
}

func (p *companion) use() device.Link {
	p.session.worker.Heat(&p.entry)
	return p.link
}

// close ends every read. Keys can still be revoked.
func (p *companion) close() {
	p.session.worker.Remove(&p.entry)
	p.link.Close()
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
