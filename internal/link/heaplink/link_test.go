package heaplink

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/tl"
)

// A recorder is a receiver for tests that run on one goroutine.
type recorder struct {
	bodies []string
	wakes  int
}

func (r *recorder) Deliver(_ tl.Header, body []byte) bool {
	r.bodies = append(r.bodies, string(body))
	return true
}

func (*recorder) Place(tl.Header, int) []byte { return nil }

func (*recorder) Placed(tl.Header, int) {}

func (r *recorder) Wake() { r.wakes++ }

func TestPeerStartsAfterSendAndClose(t *testing.T) {
	a, b := Pair()
	a.Start(new(recorder))
	require.True(t, a.Send(tl.Header{}, []byte("early")))
	require.NoError(t, a.Close())

	var r recorder
	b.Start(&r)
	assert.False(t, b.Arm())
	_, err := b.Poll()
	require.NoError(t, err)
	assert.Equal(t, []string{"early"}, r.bodies)
	assert.False(t, b.Arm())
	_, err = b.Poll()
	assert.ErrorIs(t, err, io.EOF)
}

func TestLoopDeliversToItself(t *testing.T) {
	l := Loop()
	var r recorder
	l.Start(&r)
	require.True(t, l.Arm())
	long := string(make([]byte, Costs().MaxBody))
	require.True(t, l.Send(tl.Header{}, []byte("short")))
	require.True(t, l.Send(tl.Header{}, []byte(long)))
	assert.Equal(t, 1, r.wakes)
	_, err := l.Poll()
	require.NoError(t, err)
	assert.Equal(t, []string{"short", long}, r.bodies)

	require.NoError(t, l.Close())
	assert.False(t, l.Send(tl.Header{}, nil))
}
