package cluster

import (
	"encoding/binary"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// A mockStore does the part of torchrun's store that we use, and hangs up on all else.
type mockStore struct{ values sync.Map }

func (s *mockStore) serve(conn net.Conn) {
	next := func(n int) string {
		b := make([]byte, n)
		if _, err := io.ReadFull(conn, b); err != nil {
			return ""
		}
		return string(b)
	}
	text := func() string {
		var n uint64
		_ = binary.Read(conn, binary.LittleEndian, &n)
		return next(int(n))
	}
	if next(5) != "\x00\xce\xf7\x85\x3c" {
		return
	}
	for {
		var reply []byte
		switch next(1) {
		case "\x01":
			s.values.Store(text(), text())
		case "\x03":
			value, ok := s.values.Load(text())
			if !ok {
				return
			}
			reply = appendStrings(nil, value.(string))
		case "\x05":
			next(8)
			reply = []byte{1}
			if _, ok := s.values.Load(text()); ok {
				reply[0] = 0
			}
		default:
			return
		}
		_, _ = conn.Write(reply)
	}
}

// The store keeps the ID from before the restart, and hosts differ in their counts.
func TestTorchrunRestartsTheRanks(t *testing.T) {
	store := new(mockStore)
	job := torchJob(serve(t, store.serve), agent+"TORCHELASTIC_RESTART_COUNT=#")
	first, err := detect(job(0))
	require.NoError(t, err)
	id, tried := staleID(t)
	store.values.Store("/tagwire/"+first.identity, id)
	assertMet(t, meetLate(t, job, tried), "a", true)
}
