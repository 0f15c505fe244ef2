// Package tcp is the lane that reaches any peer: it sends frames on the TCP
// connection that the worker made. Importing the package registers the lane as
// "tcp". Its traffic is neither encrypted nor protected from tampering, unless
// TAGWIRE_ENCRYPT has put the connection under TLS.
//
// On Linux the socket is taken out of Go's poller, and whoever polls the link
// makes non-blocking system calls on it, so no goroutine stands between a
// message and the kernel. On other systems, and under TLS, each link has a
// reading and a writing goroutine.
package tcp
