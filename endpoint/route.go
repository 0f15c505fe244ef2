package endpoint

import "slices"

// A Route is the way that a message took into device memory.
type Route struct {
	// Way is "host" (through host memory), "copy" (within one device), "peer" (straight
	// from one device to another) or "forwarded" (through devices between the two).
	Way string
	// Paths has, for each path that was used, the UUIDs of its devices from the
	// sender's to the receiver's. It is nil for "host".
	Paths [][]string
}

// Route returns the route of the last message from the peer that was received into
// device memory. It is zero if there has been none.
func (e *Endpoint) Route() Route {
	c := e.conn()
	c.Hub().Lock()
	defer c.Hub().Unlock()
	r := Route{Way: c.Route().Way}
	for _, path := range c.Route().Paths {
		r.Paths = append(r.Paths, slices.Clone(path))
	}
	return r
}
