//go:build !unix

package quic

// addClass has nothing to do where quic-go sets no ECN marks.
func addClass([]byte, byte) {}
