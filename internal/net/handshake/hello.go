package handshake

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"time"
)

// Version is the newest protocol version that this package speaks.
const Version = 2

// oldestVersion is the oldest that it speaks.
const oldestVersion = 2

// A Hello is what one side says of itself.
type Hello struct {
	ID       uint64
	Features uint64        // a bit for each optional ability; ignore those you do not know
	Liveness time.Duration // how long this side lets a peer stay silent
	Purpose  string        // at most 32 bytes; the dialer's names a lane or a service

	// ClearOnLoopback withdraws this side's Encrypt bit if the connection is over
	// loopback. It is not sent.
	ClearOnLoopback bool
}

// A hello is a prefix and a body; integers are little-endian. The prefix and
// the limit on the body are the same in every version, so any two peers can
// read each other's hello to its end and name both versions.
//
//	prefix  1  the newest version that the sender speaks
//	        7  "tagwire"
//	        1  the oldest version that the sender speaks
//	        2  length of the body, at most 1024
//	body    8  ID
//	        8  Features
//	        8  Liveness in nanoseconds, below 2^63
//	       32  random nonce
//	        1  length of Purpose, at most 32
//	        n  Purpose
//
// Two peers use the lower of their newest versions, if both speak it. A newer
// peer that still speaks this version may append to the body; the proofs cover
// those bytes, which are otherwise ignored.
const (
	magic      = "tagwire"
	prefixLen  = 11
	nonceLen   = 32
	fixedLen   = 24 + nonceLen + 1
	maxBody    = 1024
	maxPurpose = 32
)

// A rawHello is a hello as it crossed the wire, with a valid prefix.
type rawHello []byte

// encode returns h with a fresh nonce.
func (h Hello) encode() (rawHello, error) {
	if len(h.Purpose) > maxPurpose {
		return nil, fmt.Errorf("the purpose %q is longer than %d bytes", h.Purpose, maxPurpose)
	}
	if h.Liveness < 0 {
		return nil, fmt.Errorf("the liveness limit %v is negative", h.Liveness)
	}
	var nonce [nonceLen]byte
	rand.Read(nonce[:])

	b := make([]byte, 0, prefixLen+fixedLen+len(h.Purpose))
	b = append(b, Version)
	b = append(b, magic...)
	b = append(b, oldestVersion)
	b = binary.LittleEndian.AppendUint16(b, uint16(fixedLen+len(h.Purpose)))
	b = binary.LittleEndian.AppendUint64(b, h.ID)
	b = binary.LittleEndian.AppendUint64(b, h.Features)
	b = binary.LittleEndian.AppendUint64(b, uint64(h.Liveness))
	b = append(b, nonce[:]...)
	b = append(b, byte(len(h.Purpose)))
	return append(b, h.Purpose...), nil
}

// readHello reads a hello of any version.
func readHello(r io.Reader) (rawHello, error) {
	var prefix [prefixLen]byte
	n, err := io.ReadFull(r, prefix[:])
	// Even a prefix that was cut short can show that the peer is foreign.
	if seen := min(n-1, len(magic)); seen > 0 && string(prefix[1:1+seen]) != magic[:seen] {
		return nil, fmt.Errorf("%w: it began with %q", ErrForeign, prefix[:n])
	}
	if err != nil {
		return nil, err
	}
	size := int(binary.LittleEndian.Uint16(prefix[9:]))
	if size > maxBody {
		return nil, fmt.Errorf("%w: its hello claims %d bytes, and the limit is %d", ErrForeign, size, maxBody)
	}
	raw := make(rawHello, prefixLen+size)
	copy(raw, prefix[:])
	if _, err := io.ReadFull(r, raw[prefixLen:]); err != nil {
		return nil, err
	}
	return raw, nil
}

// checkVersion reports whether the sender has a version in common with us.
func (raw rawHello) checkVersion() error {
	newest, oldest := int(raw[0]), int(raw[8])
	if oldestVersion <= newest && newest <= Version && newest < oldest {
		return fmt.Errorf("%w: its hello claims versions %d to %d", ErrForeign, oldest, newest)
	}
	if min(newest, Version) < max(oldest, oldestVersion) {
		return &VersionError{Ours: Version, Theirs: newest}
	}
	return nil
}

func (raw rawHello) decode() (Hello, error) {
	if err := raw.checkVersion(); err != nil {
		return Hello{}, err
	}
	body := raw[prefixLen:]
	if len(body) < fixedLen {
		return Hello{}, fmt.Errorf("%w: its hello is too short", ErrForeign)
	}
	h := Hello{
		ID:       binary.LittleEndian.Uint64(body),
		Features: binary.LittleEndian.Uint64(body[8:]),
		Liveness: time.Duration(binary.LittleEndian.Uint64(body[16:])),
	}
	n, rest := int(body[fixedLen-1]), body[fixedLen:]
	if n > min(maxPurpose, len(rest)) || h.Liveness < 0 {
		return Hello{}, fmt.Errorf("%w: its hello is malformed", ErrForeign)
	}
	h.Purpose = string(rest[:n])
	return h, nil
}
