package workertest

import (
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/peer"
)

// Rails returns an endpoint's rails, as its worker's snapshot lists them.
func Rails(ep *endpoint.Endpoint) []string {
	c := (*peer.Conn)(ep)
	c.Hub().Lock()
	defer c.Hub().Unlock()
	return c.Rails()
}
