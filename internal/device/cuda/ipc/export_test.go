package ipc

// Limits, for the tests that go through workers.
const (
	MaxIdle    = maxIdle
	MaxOpen    = maxOpen
	MaxExports = maxExports
	PeerPiece  = peerPiece
)
