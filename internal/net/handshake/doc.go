// Package handshake lets the two ends of a new connection prove that they hold
// the same key, and tells each who the other is.
//
// There are four messages. They alternate strictly and no side reads past its
// own, so a handshake works on an unbuffered connection and leaves what follows
// it untouched:
//
//	dialer                    acceptor
//	hello    ------------->
//	         <-------------   hello
//	proof    ------------->
//	         <-------------   verdict and proof
//
// A proof covers both hellos, and so a fresh nonce of each side: a recorded one
// is worthless. The dialer proves itself first, so a peer without the key gets
// nothing to try guesses of the secret against.
//
// If either hello asks for it, TLS starts between the hellos and the proofs. Under
// TLS, whoever started it, the proofs are tied to the session and so authenticate
// it. Without TLS nothing protects the bytes that follow the handshake.
package handshake
