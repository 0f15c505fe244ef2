package lanetest_test

import (
	"bytes"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/device/cuda/ipc"
	"github.com/tagwire/tagwire/tl"
)

// deviceFlaws are ways to break the cuda lane.
type deviceFlaws struct {
	readsShort bool // it leaves out the last byte
	keepsKey   bool // it reads by the last key that was made, whichever it is given
	dropsRead  bool // it accepts a read and forgets it
}

type flawedDeviceLane struct {
	*ipc.Lane
	deviceFlaws
	lastKey *[]byte
}

func onDevices(flaws deviceFlaws) tl.Driver {
	lastKey := new([]byte)
	return tl.Driver{Open: func(c tl.Config) (tl.Lane, error) { return flawedDeviceLane{ipc.NewLane(c), flaws, lastKey}, nil }}
}

func (l flawedDeviceLane) Attach(h device.Host) device.Link {
	return &flawedDeviceLink{Link: l.Lane.Attach(h), lane: l}
}

type flawedDeviceLink struct {
	device.Link
	lane flawedDeviceLane
}

func (l *flawedDeviceLink) Expose(key []byte, s device.Span) ([]byte, error) {
	whole, err := l.Link.Expose(key, s)
	*l.lane.lastKey = bytes.Clone(whole[len(key):])
	return whole, err
}

func (l *flawedDeviceLink) StartRead(dst device.Span, key []byte, done device.Completion) error {
	switch {
	case l.lane.readsShort && dst.Len() > 1:
		dst = dst.Part(0, dst.Len()-1)
	case l.lane.keepsKey:
		key = *l.lane.lastKey
	case l.lane.dropsRead && dst.Len() > 1:
		return nil
	}
	return l.Link.StartRead(dst, key, done)
}
