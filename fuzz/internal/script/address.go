package script

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
)

var le = binary.LittleEndian

// An Address says where a worker listens, and holds its key.
type Address struct {
	Version, LocationVersion byte

	ID          uint64
	Key         [32]byte
	NamespaceID uint64
	Port        uint16
	IPs         []netip.Addr
	Lanes       []LaneAddress
}

// A LaneAddress is one lane of an Address. At is empty if the lane uses the TCP listener.
type LaneAddress struct{ Name, At string }

// Bytes returns the binary form.
func (a Address) Bytes() []byte { return Checksummed(a.Fields()) }

// Fields returns the binary form without its checksum.
func (a Address) Fields() []byte {
	b := append(le.AppendUint64([]byte{a.Version}, a.ID), a.Key[:]...)
	b = le.AppendUint16(le.AppendUint64(append(b, a.LocationVersion), a.NamespaceID), a.Port)
	b = append(b, byte(len(a.IPs)))
	for _, ip := range a.IPs {
		b = appendShort(b, string(ip.AsSlice()))
	}
	b = append(b, byte(len(a.Lanes)))
	for _, lane := range a.Lanes {
		b = appendShort(appendShort(b, lane.Name), lane.At)
	}
	return b
}

// Checksummed appends an address's checksum to its fields.
func Checksummed(fields []byte) []byte {
	return le.AppendUint32(fields, crc32.ChecksumIEEE(fields))
}

// ParseAddress undoes Bytes.
func ParseAddress(tb testing.TB, data []byte) Address {
	tb.Helper()
	r := reader{tb, bytes.NewReader(data)}
	a := Address{Version: r.u8(), ID: r.u64(), Key: [32]byte(r.Read(32))}
	a.LocationVersion, a.NamespaceID, a.Port = r.u8(), r.u64(), le.Uint16(r.Read(2))
	for range r.u8() {
		ip, _ := netip.AddrFromSlice([]byte(r.short()))
		a.IPs = append(a.IPs, ip)
	}
	for range r.u8() {
		a.Lanes = append(a.Lanes, LaneAddress{Name: r.short(), At: r.short()})
	}
	require.Equal(tb, data, a.Bytes(), "the address, parsed and written again")
	return a
}
