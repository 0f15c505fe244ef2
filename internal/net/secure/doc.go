// Package secure makes TLS 1.3 sessions that need no certificates to be managed.
//
// A session by itself proves nothing: the acceptor shows a throwaway certificate, and the
// dialer accepts any. What authenticates it is its [Binding], a value that only its two ends
// know. Package handshake mixes that into the proofs of the secret. A man in the middle has a
// different session with each side, so a forwarded proof is wrong.
package secure
