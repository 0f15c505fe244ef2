// Package peeruser asks the kernel whether the process at the other end of a
// connection runs under this process's user id. Only such a peer may be given
// access to more memory than a transfer needs.
//
// Nothing that the peer says counts, and when the kernel cannot tell, the answer is no.
package peeruser
