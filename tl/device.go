package tl

// A DeviceLane is a lane that copies between the GPUs of two workers. It carries no frames and
// works beside the link that does, so the worker never calls its Costs or Link.
//
// A worker uses only the best device lane that it has opened, and only with peers that use one
// of the same name. Any message that the lane does not carry goes through host memory.
type DeviceLane interface {
	Lane

	// Attach returns the lane's link for one endpoint. It is called under the worker's lock,
	// when the endpoint first has a buffer or a note for the lane, and must not wait.
	Attach(e DeviceEndpoint) DeviceLink
}

// A DeviceLink is [RemoteMemory] for buffers on a device, which package tl/cuda can look
// into. The work on a buffer's stream has finished before the link sees the buffer.
//
// The worker only reads, and [MaxTransfers] does not apply: the link fails a read that it
// has no room for. The link may also be a [Registrar]. Its methods are called as those of
// a [Link] are, so none but Close may wait for a driver.
type DeviceLink interface {
	RemoteMemory

	// DeliverNote takes a note from the peer's link, which is valid only during the call.
	// An error is a protocol violation, and ends the endpoint.
	DeliverNote(body []byte) error

	// Poll advances the link, and reports whether it got anything done.
	Poll() bool
	// Arm reports false if Poll has something to do. Otherwise the link calls
	// [DeviceEndpoint.Wake] once it has.
	Arm() bool
	// Close releases the link, and ends its transfers as [RemoteMemory] says.
	Close()
}

// MaxNote is the length of the longest note.
const MaxNote = 1 << 10

// A DeviceEndpoint is the worker's side of a [DeviceLink]. Except for Wake, the link calls it
// only from calls that the worker makes under its lock.
type DeviceEndpoint interface {
	// SendNote sends up to MaxNote bytes to the peer's link, and keeps no reference to body.
	// Notes arrive in order, and one that is sent while a key is made arrives before that key.
	SendNote(body []byte)

	// SameUser reports whether the peer is known to be a process of this user on this
	// host. No other may be given access beyond the bytes that are exposed to it.
	SameUser() bool

	// Refused says why Expose is about to return false. Users see it in Endpoint.Refusals.
	Refused(cause error)

	// Routed says which way the bytes of a read came, before the read ends with no error.
	// Users see it in Endpoint.Route.
	Routed(read Completion, route Route)

	// Wake asks for a Poll. Any goroutine may call it at any time, and it never blocks.
	Wake()
}

// A Route is the way that a message took into a device's memory.
type Route struct {
	// Way is "host" (staged), "copy" (on one device), "peer" (straight from one device
	// to another) or "forwarded".
	Way string
	// Paths has, for each path that was used, the UUIDs of its devices from the
	// sender's to the receiver's. It is nil for "host". Nobody may change it.
	Paths [][]string
}
