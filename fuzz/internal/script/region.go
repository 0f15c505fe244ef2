package script

import "hash/crc32"

// A RegionKey is any key of a region, legal or not.
type RegionKey struct {
	Version                    byte
	Owner, Number, Secret, Len uint64
	Writable                   byte
}

// ParseRegionKey takes the fields of a key that a worker has made.
func ParseRegionKey(b []byte) RegionKey {
	return RegionKey{b[0], le.Uint64(b[1:]), le.Uint64(b[9:]), le.Uint64(b[17:]), le.Uint64(b[25:]), b[33]}
}

// Bytes returns the binary form.
func (k RegionKey) Bytes() []byte {
	b := append(append([]byte{k.Version}, Words(k.Owner, k.Number, k.Secret, k.Len)...), k.Writable)
	return le.AppendUint32(b, crc32.ChecksumIEEE(b))
}

// The outcomes of a request.
const (
	Done = iota
	NoRegion
)

// The operators. An update is the sum of an operator and a type.
const (
	Replace = iota
	Add
	Multiply
	Min
	Max
	And
	Or
	Xor
	Load
	CompareAndSwap
)

// The types.
const (
	Bytes = 16 * iota
	Uint32
	Uint64
	Int32
	Int64
	Float32
	Float64
)

// MaxRequests is the most requests that may be unanswered.
const MaxRequests = 1024

// Words returns the bytes of some u64s.
func Words(words ...uint64) (b []byte) {
	for _, w := range words {
		b = le.AppendUint64(b, w)
	}
	return b
}

// GetLen returns the length that a Get asks for.
func (f Frame) GetLen() uint64 { return le.Uint64(f.Body) }

// OpenedKeys returns the two keys in the Answer to an Open.
func (f Frame) OpenedKeys() (first, second []byte) { return f.Body[:f.W2/8], f.Body[f.W2/8:] }
