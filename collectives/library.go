package collectives

import (
	"fmt"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/worker"
)

// Scope returns a space of tags, for a library that does its own sends and receives among
// the communicator's ranks. Its messages never meet the communicator's own. Its operations
// are cancelled when the communicator breaks, and it is discarded when that closes. Each
// communicator has one such scope, so give each library its own communicator, from Split.
//
// A callback in the scope may call Rank, Size and Endpoint, and no other method of c.
func (c *Comm) Scope() *worker.Scope { return c.scopes.library }

// Endpoint returns the endpoint to a rank, for use with [Comm.Scope]. It starts to connect if
// need be, and does not wait. The endpoint belongs to the communicator, so do not close it.
func (c *Comm) Endpoint(rank int) (*endpoint.Endpoint, error) {
	if c == nil {
		return nil, errNoComm
	}
	if uint(rank) >= uint(c.Size()) {
		return nil, fmt.Errorf("rank %d is out of range, for the communicator has ranks 0 to %d", rank, c.Size()-1)
	}
	return c.endpoint(rank)
}
