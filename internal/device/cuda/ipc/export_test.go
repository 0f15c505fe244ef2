package ipc

// Limits, for the tests that go through workers.
const (
	MaxIdle   = maxIdle
	MaxOpen   = maxOpen
	MaxLoans  = maxLoans
	PeerPiece = peerPiece
)
