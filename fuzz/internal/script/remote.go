package script

import (
	"cmp"

	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// Memory adds reads and writes that wait for their end to a link's [tl.RemoteMemory].
type Memory struct {
	tl.RemoteMemory
	carrier *laneCarrier
	ended   bool
	result  error
}

// Revoke returns once the key gives no access.
func (m *Memory) Revoke(key []byte) {
	if finish := m.RemoteMemory.Revoke(key); finish != nil {
		_ = finish() // a script may have broken the link on purpose
	}
}

// Transferred implements [tl.Completion].
func (m *Memory) Transferred(err error) { m.ended, m.result = true, err }

// Read copies n bytes at offset from the worker's buffer into dst.
func (m *Memory) Read(dst mem.Buffer, key []byte, offset, n int) error {
	return m.transfer(tl.ReadAccess, dst, key, offset, n)
}

// Write is the reverse of Read.
func (m *Memory) Write(src mem.Buffer, key []byte, offset, n int) error {
	return m.transfer(tl.WriteAccess, src, key, offset, n)
}

func (m *Memory) transfer(access tl.Access, local mem.Buffer, key []byte, offset, n int) error {
	m.ended, m.result = false, nil
	pending, err := m.StartTransfer(tl.Transfer{Access: access, Local: local, Key: key, LocalOffset: offset, RemoteOffset: offset, Len: n}, m)
	if !pending {
		return err
	}
	err = await(func() bool { return m.carrier.poll() || m.ended })
	return cmp.Or(err, m.result, m.carrier.err)
}
