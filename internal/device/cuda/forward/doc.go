// Package forward moves a message between two GPUs that have no NVLink, in pieces,
// through staging buffers on the GPUs between them. Package route chooses the paths.
//
// The receiving process does everything. The staging buffers are its own, and it reads
// the sender's memory as mapped on each path's first middle GPU. So a process that
// computes on a middle GPU takes no part, and need not exist.
//
// Every copy runs on a middle GPU, and the last of them writes the receiver's buffer.
// Thus a middle GPU that fails takes no work of the receiver's own GPU with it.
//
// Forwarding is only ever a faster way. When it cannot start or does not finish, the
// caller moves the whole message by the ordinary path.
package forward
