package worker

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/settings"
	"github.com/tagwire/tagwire/internal/tcpnet"
	"github.com/tagwire/tagwire/tl"

	// These lanes are always built in, as is tl/self.
	_ "github.com/tagwire/tagwire/tl/self"
	_ "github.com/tagwire/tagwire/tl/shm"
	_ "github.com/tagwire/tagwire/tl/tcp"
)

var errNoFrames = errors.New("it carries only device memory, and needs another lane beside it, as in TAGWIRE_LANES=cuda,shm,tcp")

// optionalLanes are those of this module that a program has only if it imports them.
var optionalLanes = []string{"quic", "rdma", "cuda"}

// A lane is one registered driver, as a worker found it.
type lane struct {
	name    string
	open    tl.Lane   // nil if it is refused
	dialer  tl.Dialer // nil if it uses the TCP listener
	address string    // of the dialer's listener
	onUDP   bool      // that listener is
	refusal error
	// device is set, and open is not, if the lane carries device memory and no frames.
	device deviceLane
}

type deviceLane interface {
	tl.Lane
	device.Lane
}

// A laneSet holds every registered lane, best first, and the TCP listener.
type laneSet struct {
	lanes []*lane
	tcp   net.Listener // nil if nothing needs it
}

// openLanes fails only if no lane works, or the user asked for something that
// cannot be had.
func openLanes(c config) (*laneSet, error) {
	drivers := tl.Drivers()
	if err := checkLaneNames(c.Lanes, drivers); err != nil {
		return nil, err
	}
	s := new(laneSet)
	var listenErr error
	if c.listen != "" {
		if s.tcp, listenErr = c.network().Listen(c.listen); listenErr != nil {
			return nil, listenErr
		}
	}

	var refusals []*fault.LaneError
	for _, d := range drivers {
		l := &lane{name: d.Name, refusal: c.CheckLane(d.Name, d.Confidential)}
		s.lanes = append(s.lanes, l)
		if c.Lanes != nil && !slices.Contains(c.Lanes, d.Name) {
			continue
		}
		if l.refusal == nil {
			l.refusal = s.openLane(l, d, c)
		}
		if errors.Is(l.refusal, fault.ErrSetting) {
			return nil, errors.Join(l.refusal, s.close())
		}
		if l.refusal != nil {
			c.logger.Debug("lane unusable", "lane", l.name, "error", l.refusal)
			refusals = append(refusals, &fault.LaneError{Lane: l.name, Err: l.refusal})
		}
	}
	if !slices.ContainsFunc(s.lanes, func(l *lane) bool { return l.open != nil }) {
		if l := s.companion(); l != nil {
			refusals = append(refusals, &fault.LaneError{Lane: l.name, Err: errNoFrames})
		}
		return nil, errors.Join(noLane(refusals), s.close())
	}
	return s, nil
}

func (s *laneSet) openLane(l *lane, d tl.Driver, c config) error {
	opened, err := d.Open(tl.Config{
		ListenUDP: func() (*net.UDPConn, error) { return c.network().ListenUDP(s.tcp, c.fixedPort()) },
		OpenUDP:   c.network().OpenUDP,
		Logger:    c.logger, TrafficClass: c.Network.TrafficClass, SocketDir: c.SocketDir, RDMADevices: c.RDMADevices,
		NVLinkForwarding: c.NVLinkForwarding,
	})
	if err != nil {
		return err
	}
	if l.device, _ = opened.(deviceLane); l.device != nil {
		return nil
	}
	if l.dialer, _ = opened.(tl.Dialer); l.dialer == nil && s.tcp == nil {
		if s.tcp, err = c.network().Listen(""); err != nil {
			if !c.network().IsZero() {
				err = fault.As(fault.ErrSetting, err)
			}
			return errors.Join(err, opened.Close())
		}
	}
	if l.dialer != nil {
		if err := l.publish(c); err != nil {
			l.dialer.Listener().Close()
			l.dialer = nil
			return errors.Join(err, opened.Close())
		}
	}
	l.open = opened
	return nil
}

// companion returns the lane for device memory, or nil if none is open.
func (s *laneSet) companion() *lane {
	if i := slices.IndexFunc(s.lanes, func(l *lane) bool { return l.device != nil }); i >= 0 {
		return s.lanes[i]
	}
	return nil
}

func checkLaneNames(names []string, drivers []tl.Driver) error {
	known := make([]string, len(drivers))
	for i, d := range drivers {
		known[i] = d.Name
	}
	for _, name := range names {
		if slices.Contains(known, name) {
			continue
		}
		if slices.Contains(optionalLanes, name) {
			return fmt.Errorf(`lane %q is not linked into this program: add import _ "github.com/tagwire/tagwire/tl/%s"`, name, name)
		}
		hint := ""
		if near := settings.Suggest(name, known); near != "" {
			hint = fmt.Sprintf(" (did you mean %q?)", near)
		}
		return fmt.Errorf("unknown lane %q%s: this program has %s", name, hint, strings.Join(known, ", "))
	}
	return nil
}

// describe fills in the part of a card that says where the lanes listen.
func (s *laneSet) describe(c *card) {
	if s.tcp != nil {
		c.tcp = tcpnet.Locate(s.tcp)
	}
	for _, l := range s.lanes {
		switch {
		case l.dialer != nil:
			c.lanes = append(c.lanes, laneAddress{l.name, l.address})
		case l.open != nil || l.device != nil:
			c.lanes = append(c.lanes, laneAddress{name: l.name})
		}
	}
}

// close closes the lanes, and any listeners that are still open.
func (s *laneSet) close() (err error) {
	if s.tcp != nil {
		s.tcp.Close()
	}
	for _, l := range s.lanes {
		if l.dialer != nil {
			l.dialer.Listener().Close()
		}
		if l.open != nil {
			err = errors.Join(err, l.open.Close())
		}
		if l.device != nil {
			err = errors.Join(err, l.device.Close())
		}
	}
	return err
}

// noLane is the error of having no lane that works.
type noLane []*fault.LaneError

func (e noLane) Error() string {
	reasons := make([]string, len(e))
	for i, r := range e {
		reasons[i] = r.Error()
	}
	return "no lane works: " + strings.Join(reasons, "; ")
}

func (e noLane) Unwrap() []error {
	errs := make([]error, len(e))
	for i, r := range e {
		errs[i] = r
	}
	return errs
}
