package bootstrap

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"net/netip"
	"strings"

	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

// A RootInfo is all that a rank needs to join a job: the root's key and location.
type RootInfo struct {
	Key   handshake.Key
	Where tcpnet.Location
	// Monitor is the port of the launcher's [Monitor] at the same addresses, or 0.
	Monitor uint16
}

// A packed RootInfo is called an ID:
//
//	 1  version, 1
//	32  Key
//	91  Where in its binary form, Monitor in two bytes if there is room, then zeros
//	 4  CRC-32 (IEEE) of all the bytes before it, little-endian
//
// Every version keeps the first and last fields.
const (
	idVersion  = 1
	idLen      = 128
	whereAt    = 1 + len(handshake.Key{})
	checksumAt = idLen - 4
)

// Pack returns t as an ID, with as many of its addresses as fit: loopback, and
// then the best of the others.
func (t RootInfo) Pack() [idLen]byte {
	var id [idLen]byte
	id[0] = idVersion
	copy(id[1:], t.Key[:])
	where := packLocation(t.Where, checksumAt-whereAt)
	copy(id[whereAt:], where)
	if rest := id[whereAt+len(where) : checksumAt]; len(rest) >= 2 {
		binary.LittleEndian.PutUint16(rest, t.Monitor)
	}
	binary.LittleEndian.PutUint32(id[checksumAt:], crc32.ChecksumIEEE(id[:checksumAt]))
	return id
}

// packLocation returns loc in at most room bytes, its addresses still in order.
func packLocation(loc tcpnet.Location, room int) []byte {
	keep := make([]bool, len(loc.Addrs))
	encode := func() []byte { // nil if the kept addresses do not fit
		part := tcpnet.Location{NamespaceID: loc.NamespaceID, Port: loc.Port, Addrs: make([]netip.Addr, 0, len(keep))}
		for i, addr := range loc.Addrs {
			if keep[i] {
				part.Addrs = append(part.Addrs, addr)
			}
		}
		if b, err := part.AppendBinary(nil); err == nil && len(b) <= room {
			return b
		}
		return nil
	}
	for _, loopback := range []bool{true, false} {
		for i, addr := range loc.Addrs {
			if addr.IsLoopback() == loopback {
				keep[i] = true
				keep[i] = encode() != nil
			}
		}
	}
	return encode()
}

// Unpack returns the RootInfo in an ID.
func Unpack(id [idLen]byte) (RootInfo, error) {
	intact := binary.LittleEndian.Uint32(id[checksumAt:]) == crc32.ChecksumIEEE(id[:checksumAt])
	switch {
	case id == [idLen]byte{}:
		return RootInfo{}, errors.New("the ID is all zeros: make one with NewUniqueID and pass it to every rank")
	case id[0] > idVersion && intact:
		return RootInfo{}, fmt.Errorf("the ID is from a newer tagwire: it has format version %d, and this build reads version %d", id[0], idVersion)
	case id[0] != idVersion:
		return RootInfo{}, fmt.Errorf("the ID is damaged, or is not an ID: it claims format version %d, and this build reads version %d", id[0], idVersion)
	case !intact:
		return RootInfo{}, errors.New("the ID is damaged: its checksum is wrong; check how it was passed to this rank")
	}
	where, rest, err := tcpnet.ParseLocation(id[whereAt:checksumAt])
	if err != nil {
		return RootInfo{}, fmt.Errorf("the ID is damaged: %w", err)
	}
	t := RootInfo{Key: handshake.Key(id[1:whereAt]), Where: where}
	if len(rest) >= 2 {
		t.Monitor = binary.LittleEndian.Uint16(rest)
	}
	return t, nil
}

var idEncoding = base64.RawURLEncoding.Strict()

// FormatID returns the text form of an ID, URL-safe base64 without padding. It
// contains the key.
func FormatID(id [idLen]byte) string { return idEncoding.EncodeToString(id[:]) }

// ParseID undoes [FormatID], ignoring white space around the text. Its errors
// do not quote the text, which may be most of a key.
func ParseID(text string) ([idLen]byte, error) {
	text = strings.TrimSpace(text)
	if want := idEncoding.EncodedLen(idLen); len(text) != want {
		return [idLen]byte{}, fmt.Errorf("the ID has %d characters instead of %d: check that it was copied whole", len(text), want)
	}
	b, err := idEncoding.DecodeString(text)
	if err != nil || len(b) != idLen {
		return [idLen]byte{}, errors.New("the ID is damaged: it is not URL-safe base64")
	}
	return [idLen]byte(b), nil
}
