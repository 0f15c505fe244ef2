package simlane

import (
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

type registration struct {
	link   *link
	buf    mem.Buffer
	access tl.Access
}

func (l *link) NeedsRegistration(buf mem.Buffer) bool {
	return l.network.config.Registrar && buf.Len()%2 == 0
}

func (l *link) Register(buf mem.Buffer, access tl.Access) tl.Registration {
	l.network.delay()
	l.network.countRegistration(1)
	return registration{l, buf, access}
}

func (r registration) Expose(key []byte) ([]byte, bool) {
	r.Release()
	return r.link.Expose(key, r.buf, r.access)
}

func (r registration) Release() { r.link.network.countRegistration(-1) }

func (n *Network) countRegistration(change int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.registered += change
}
