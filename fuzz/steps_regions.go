package fuzz

import (
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/fuzz/internal/script"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

const (
	regionLen   = 4096
	peersRegion = 77 // the number of the one that the peer claims to have
)

// A region is one of the worker's, seen from both sides.
type region struct {
	*worker.Region
	key    script.RegionKey
	data   []byte
	opened frame // the Answer to the peer's Open
}

// request returns the peer's next request.
func (s *fixture) request(kind script.Kind, w1, w2 uint64, body []byte) frame {
	s.requests++
	return frame{Kind: kind, T: s.requests - 1, W1: w1, W2: w2, Body: body}
}

func (s *fixture) get(r region, offset, n uint64) frame {
	return s.request(script.Get, r.key.Number, offset, script.Words(n))
}

func (s *fixture) atomic(r region, offset uint64, update byte, operand, expected uint64) frame {
	return s.request(script.Atomic, r.key.Number, offset, append(script.Words(operand, expected), update))
}

// put returns the peer's next Put.
func (s *fixture) put(r region, offset uint64, update byte, body []byte) frame {
	s.puts++
	return frame{Kind: script.Put, T: r.key.Number, W1: offset, W2: s.puts<<8 | uint64(update), Body: body}
}

// ask sends a request, and checks its Answer.
func (s *fixture) ask(request frame, outcome, value uint64, body []byte) {
	s.Helper()
	s.link.Send(request)
	s.link.Expect(frame{Kind: script.Answer, T: request.T, W1: outcome, W2: value, Body: body})
}

// openRegion has the worker expose data, and the peer open it.
func (s *fixture) openRegion(data []byte, access worker.Access) region {
	s.Helper()
	exposed, err := s.worker.Expose(mem.Of(data), access)
	require.NoError(s, err)
	key, err := exposed.Key().MarshalBinary()
	require.NoError(s, err)
	r := region{Region: exposed, key: script.ParseRegionKey(key), data: data}
	open := s.request(script.Open, 0, 0, r.key.Bytes())
	s.link.Send(open)
	r.opened = s.link.ExpectKind(script.Answer)
	require.Equal(s, [2]uint64{open.T, script.Done}, [2]uint64{r.opened.T, r.opened.W1})
	return r
}

// startOpen has the worker begin to open the peer's region, which is its first request.
func (s *fixture) startOpen() (result func() (*endpoint.Remote, error)) {
	s.Helper()
	data := script.RegionKey{Version: 1, Owner: s.peer.Hello.ID, Number: peersRegion, Secret: 5, Len: regionLen, Writable: 1}.Bytes()
	var key endpoint.Key
	require.NoError(s, key.UnmarshalBinary(data))
	var remote *endpoint.Remote
	opened := s.inBackground(func() (err error) {
		remote, err = s.endpoint.Open(s.ctx, key)
		return err
	})
	s.link.Expect(frame{Kind: script.Open, Body: data})
	return func() (*endpoint.Remote, error) {
		err := opened()
		return remote, err
	}
}

// openRemote has the worker open the peer's region. It gets no keys, so it must use frames.
func (s *fixture) openRemote() *endpoint.Remote {
	s.Helper()
	opened := s.startOpen()
	s.link.Send(frame{Kind: script.Answer})
	remote, err := opened()
	require.NoError(s, err)
	return remote
}
