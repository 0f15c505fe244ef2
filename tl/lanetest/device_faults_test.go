package lanetest_test

import (
	"bytes"

	"github.com/tagwire/tagwire/internal/device/cuda/ipc"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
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

func (l flawedDeviceLane) Attach(h tl.DeviceEndpoint) tl.DeviceLink {
	return &flawedDeviceLink{DeviceLink: l.Lane.Attach(h), lane: l}
}

type flawedDeviceLink struct {
	tl.DeviceLink
	lane flawedDeviceLane
}

func (l *flawedDeviceLink) Expose(key []byte, buf mem.Buffer, access tl.Access) ([]byte, bool) {
	whole, ok := l.DeviceLink.Expose(key, buf, access)
	*l.lane.lastKey = bytes.Clone(whole[len(key):])
	return whole, ok
}

func (l *flawedDeviceLink) StartTransfer(t tl.Transfer, done tl.Completion) (bool, error) {
	switch {
	case l.lane.readsShort && t.Len > 1:
		t.Len--
	case l.lane.keepsKey:
		t.Key = *l.lane.lastKey
	case l.lane.dropsRead && t.Len > 1:
		return true, nil
	}
	return l.DeviceLink.StartTransfer(t, done)
}
