// Package tl defines lanes: the transports that carry a worker's traffic.
//
// A lane moves frames and bytes. It knows nothing of tags, ranks or matching,
// and it does not authenticate: the worker hands it a connection on which the
// peer has already proved itself, and the lane turns that into a [Link].
//
// [Lane] and [Link] are all that a lane must implement. A lane may also be a [Dialer],
// which makes its own connections instead of using TCP, and [Abilities] lists all that
// a link may add. A [DeviceLane] copies between GPUs and carries no frames. The
// lanes of this module reach the worker through nothing else.
//
// A lane joins a program by calling [Register] from its package's init
// function. Package lanetest checks that it keeps the rules stated here.
package tl
