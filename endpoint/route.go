package endpoint

import "slices"

// A Way is a kind of [Route].
type Way string

// The ways into device memory. Later versions may add more.
const (
	WayHost      Way = "host"      // through host memory
	WayCopy      Way = "copy"      // within one device
	WayPeer      Way = "peer"      // straight from one device to another
	WayForwarded Way = "forwarded" // through devices between the two
)

// A Route is the way that a message took into device memory.
type Route struct {
	Way Way
	// Paths has, for each path that was used, the UUIDs of its devices from the
	// sender's to the receiver's. It is nil for WayHost.
	Paths [][]string
}

// Route returns the route of the last message from the peer that was received into
// device memory. It is zero if there has been none.
func (e *Endpoint) Route() Route {
	route := e.handle.Session.Route()
	r := Route{Way: Way(route.Way)}
	for _, path := range route.Paths {
		r.Paths = append(r.Paths, slices.Clone(path))
	}
	return r
}
