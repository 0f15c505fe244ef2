package core

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tl"
)

// A strictLane is a device lane whose link takes only empty notes, and is given no memory.
type strictLane struct{ tl.Lane }

type strictLink struct{ tl.DeviceLink }

func (strictLane) Attach(tl.DeviceEndpoint) tl.DeviceLink { return strictLink{} }
func (strictLink) Poll() bool                             { return false }
func (strictLink) Arm() bool                              { return true }
func (strictLink) Close()                                 {}

func (strictLink) DeliverNote(body []byte) error {
	if len(body) > 0 {
		return errors.New("the lane refuses it")
	}
	return nil
}

func TestRulesOfDeviceFrames(t *testing.T) {
	announce := func(onDevice bool, key string) (f frame) {
		a := wire.Announcement{Size: 100, OnDevice: onDevice, Key: []byte(key)}
		f.header, f.body = a.Frame(nil)
		return f
	}
	key := frame{wire.Header(wire.Key, 0, 0, 0), []byte("key")}
	note := wire.Header(wire.DeviceNote, 0, 0, 0)
	for name, c := range map[string]struct {
		frames   []frame
		unshared bool
		fatal    string
	}{
		"a key follows":              {frames: []frame{announce(true, ""), key, {note, nil}}},
		"a key trails its transfer":  {frames: []frame{announce(true, ""), {wire.Header(wire.Cancel, 0, 0, 0), nil}, key}},
		"without the feature":        {frames: []frame{announce(true, "key")}, unshared: true, fatal: "no such kind"},
		"a note without the feature": {frames: []frame{{note, nil}}, unshared: true, fatal: "no such kind"},
		"the next kind":              {frames: []frame{{wire.Header(wire.Wake+1, 0, 0, 0), nil}}, fatal: "no such kind"},
		"a key for nothing":          {frames: []frame{key}, fatal: "no such message"},
		"a key for host memory":      {frames: []frame{announce(false, ""), key}, fatal: "no key was promised"},
		"a key after one inside":     {frames: []frame{announce(true, "key"), key}, fatal: "no key was promised"},
		"two keys":                   {frames: []frame{announce(true, ""), key, key}, fatal: "no key was promised"},
		"a long key":                 {frames: []frame{announce(true, ""), {key.header, make([]byte, tl.MaxKey+1)}}, fatal: "the limit is 256"},
		"a note with a transfer":     {frames: []frame{{wire.Header(wire.DeviceNote, 1, 0, 0), nil}}, fatal: "names a transfer"},
		"a bad note":                 {frames: []frame{{note, []byte{1}}}, fatal: "the lane refuses it"},
	} {
		t.Run(name, func(t *testing.T) {
			session := looped(t)
			session.worker.config.DeviceLane, session.devices.shared = strictLane{}, !c.unshared
			for _, f := range c.frames {
				require.NoError(t, session.fatal)
				session.primary.Deliver(f.header, f.body)
			}
			if c.fatal == "" {
				require.NoError(t, session.fatal)
				return
			}
			require.ErrorIs(t, session.fatal, endpoint.ErrProtocol)
			assert.ErrorContains(t, session.fatal, c.fatal)
		})
	}
}

func TestFramesHoldWhatADeviceLaneMaySend(t *testing.T) {
	assert.Equal(t, tl.MaxKey, wire.Key.MaxBody())
	assert.Equal(t, tl.MaxNote, wire.DeviceNote.MaxBody())
	assert.LessOrEqual(t, tl.MaxNote, tl.MinBody)
}
