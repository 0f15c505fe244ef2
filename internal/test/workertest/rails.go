package workertest

import (
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/core"
)

// Rails returns an endpoint's rails, as its worker's snapshot lists them.
func Rails(ep *endpoint.Endpoint) []string {
	c := core.SessionOf(ep)
	c.Worker().Lock()
	defer c.Worker().Unlock()
	return c.Rails()
}
