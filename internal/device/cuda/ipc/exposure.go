package ipc

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/device/cuda/gpu"
)

// An exposure is a span for which a key is out.
type exposure struct {
	span    device.Span
	export  *export // nil if it is not exported
	revoked atomic.Bool
}

// exposures lets one link of this process read what another has exposed.
var exposures = struct {
	sync.Mutex
	byToken map[token]*exposure
}{byToken: map[token]*exposure{}}

func publish(x *exposure) token {
	t := newToken()
	exposures.Lock()
	defer exposures.Unlock()
	exposures.byToken[t] = x
	return t
}

func withdraw(t token) {
	exposures.Lock()
	defer exposures.Unlock()
	exposures.byToken[t].revoked.Store(true)
	delete(exposures.byToken, t)
}

var errRevoked = errors.New("cuda: the peer's memory is no longer exposed")

// A localSource is memory of this process.
type localSource struct {
	exposure *exposure
	holder   *gpu.Device
	span     device.Span
	unpin    func()
}

// claim returns n bytes at an offset in an exposure. They are kept from being freed, as the
// sender may cancel and free them while a copy is queued.
func claim(t token, offset, n int) (source, error) {
	exposures.Lock()
	defer exposures.Unlock()
	x := exposures.byToken[t]
	switch {
	case x == nil:
		return nil, errRevoked
	case n > x.span.Len()-offset:
		return nil, fmt.Errorf("cuda: a read of %d bytes at %d, where the peer exposed %d", n, offset, x.span.Len())
	}
	d, a, err := inspect(x.span)
	if err != nil {
		return nil, err
	}
	return &localSource{x, d, x.span.Part(offset, n), d.Hold(a.Base, func() {})}, nil
}

func (s *localSource) reserve(d *gpu.Device) (bool, error) { return d.KnowsPeer(s.holder), nil }

func (s *localSource) on(d *gpu.Device) (device.Span, error) {
	_ = d.EnablePeer(s.holder) // Without it the driver copies through the host.
	return s.span, nil
}

func (s *localSource) device() device.UUID { return s.span.Device().UUID() }
func (s *localSource) withdrawn() bool     { return s.exposure.revoked.Load() }
func (s *localSource) release()            { s.unpin() }
func (*localSource) released() bool        { return true }
