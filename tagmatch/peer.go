package tagmatch

import (
	"fmt"
	"strconv"
)

// A PeerID identifies a worker. It is comparable. The zero PeerID is that of no
// worker.
type PeerID struct{ id uint64 }

// PeerIDFrom is the reverse of [PeerID.Uint64]. A worker chooses its own identity, at random.
func PeerIDFrom(id uint64) PeerID { return PeerID{id} }

// Uint64 returns p as a number, for encoding or ordering.
func (p PeerID) Uint64() uint64 { return p.id }

// String returns p as 16 hexadecimal digits.
func (p PeerID) String() string { return fmt.Sprintf("%016x", p.id) }

// MarshalText returns the text of [PeerID.String].
func (p PeerID) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText is the reverse of [PeerID.MarshalText].
func (p *PeerID) UnmarshalText(text []byte) error {
	id, err := strconv.ParseUint(string(text), 16, 64)
	if err != nil || len(text) != 16 {
		return fmt.Errorf("tagmatch: peer ID %.40q is not 16 hexadecimal digits", text)
	}
	p.id = id
	return nil
}
