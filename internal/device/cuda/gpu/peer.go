package gpu

import (
	"errors"
	"fmt"

	"github.com/tagwire/tagwire/internal/device/cuda/driver"
)

// CanAccess reports whether d could have direct access to peer's memory. It makes no context.
func (d *Device) CanAccess(peer *Device) bool {
	if peer == d {
		return true
	}
	can, err := d.handle.CanAccess(peer.handle)
	return can && err == nil
}

// EnablePeer gives d direct access to peer's memory. Call it before each use: it is
// cheap to call again.
func (d *Device) EnablePeer(peer *Device) error {
	if peer == d {
		return nil
	}
	if outcome, known := d.peers.Load(peer); known {
		err, _ := outcome.(error)
		return err
	}
	err := d.enablePeer(peer)
	switch {
	case errors.Is(err, driver.ErrPeerEnabled):
		return nil // Not cached: whatever enabled it, a mapping or another library, may disable it.
	case err != nil:
		err = fmt.Errorf("give %v access to %v: %w", d, peer, err)
	}
	if err == nil || errors.Is(err, driver.ErrPeerUnsupported) || errors.Is(err, driver.ErrTooManyPeers) {
		d.peers.Store(peer, err)
	}
	return err
}

// KnowsPeer reports whether [Device.EnablePeer] would return without calling the driver.
func (d *Device) KnowsPeer(peer *Device) bool {
	_, known := d.peers.Load(peer)
	return known || peer == d
}

func (d *Device) enablePeer(peer *Device) error {
	switch can, err := d.handle.CanAccess(peer.handle); {
	case err != nil:
		return err
	case !can:
		return driver.ErrPeerUnsupported
	}
	theirs, err := peer.context()
	if err != nil {
		return err
	}
	return d.do(func() error { return driver.EnablePeer(theirs) })
}
