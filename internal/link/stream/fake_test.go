package stream

import (
	"bytes"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/tl"
)

// A fakeConn is a stream whose pace the test sets.
type fakeConn struct {
	arrived []byte
	readErr error // follows what has arrived
	reads   int

	room     int
	written  []byte
	writeErr error
	writes   int
}

func (*fakeConn) Start(func())     {}
func (*fakeConn) Flushed() bool    { return true }
func (*fakeConn) Close() error     { return nil }
func (c *fakeConn) Writable() bool { return c.room > 0 }
func (c *fakeConn) Arm() bool      { return len(c.arrived) == 0 && c.readErr == nil }

func (c *fakeConn) Read(a, b []byte) (int, error) {
	c.reads++
	if len(c.arrived) == 0 {
		return 0, c.readErr
	}
	n := copy(a, c.arrived)
	n += copy(b, c.arrived[n:])
	c.arrived = c.arrived[n:]
	return n, nil
}

func (c *fakeConn) Write(a, b []byte) (int, error) {
	c.writes++
	if c.writeErr != nil {
		return 0, c.writeErr
	}
	n := min(c.room, len(a)+len(b))
	c.written = append(c.written, a[:min(n, len(a))]...)
	c.written = append(c.written, b[:max(n-len(a), 0)]...)
	c.room -= n
	return n, nil
}

type frame struct {
	header tl.Header
	body   []byte
}

// frames returns a frame of each size, no two alike.
func frames(sizes ...int) []frame {
	fs := make([]frame, len(sizes))
	for i, size := range sizes {
		fs[i] = frame{tl.Header{W0: uint64(i), W1: uint64(size), W2: ^uint64(i)}, make([]byte, size)}
		for j := range size {
			fs[i].body[j] = byte((i + j) % 251)
		}
	}
	return fs
}

func appendPrefix(b []byte, h tl.Header, bodyLen int) []byte {
	var prefix [prefixSize]byte
	putPrefix(prefix[:], h, bodyLen)
	return append(b, prefix[:]...)
}

func encode(fs ...frame) []byte {
	var b []byte
	for _, f := range fs {
		b = append(appendPrefix(b, f.header, len(f.body)), f.body...)
	}
	return b
}

// A recorder is a receiver that keeps what it gets.
type recorder struct {
	refuse, oneAtATime bool

	got    []frame
	placed int // how many of them came through Place
	asked  int // calls of Place
	place  []byte
}

func (*recorder) Wake() {}

func (r *recorder) Deliver(h tl.Header, body []byte) bool {
	r.got = append(r.got, frame{h, bytes.Clone(body)})
	return !r.oneAtATime
}

func (r *recorder) Place(_ tl.Header, n int) []byte {
	r.asked++
	if r.refuse {
		r.place = nil
	} else if r.place == nil {
		r.place = make([]byte, n)
	}
	return r.place
}

func (r *recorder) Placed(h tl.Header, n int) {
	r.got = append(r.got, frame{h, r.place[:n]})
	r.place = nil
	r.placed++
}

// A rig is a link between a fakeConn and a recorder.
type rig struct {
	*Link
	recorder
	wire fakeConn
	pool Pool
}

func newRig() *rig {
	r := &rig{wire: fakeConn{room: math.MaxInt}}
	r.Link = NewLink(&r.wire, &r.pool)
	r.Start(&r.recorder)
	return r
}

// feed lets b arrive, and polls until nothing more happens.
func (r *rig) feed(b []byte) error {
	r.wire.arrived = b
	for {
		if progressed, err := r.Poll(); !progressed || err != nil {
			return err
		}
	}
}

func (r *rig) send(f frame) bool { return r.Send(f.header, f.body) }

// requireFrames compares without printing bodies, which may be long.
func requireFrames(t require.TestingT, want, got []frame) {
	require.Equal(t, len(want), len(got), "number of frames")
	for i := range want {
		require.Equal(t, want[i].header, got[i].header, "frame %d", i)
		require.True(t, bytes.Equal(want[i].body, got[i].body), "body of frame %d", i)
	}
}

func eachPolicy(t *testing.T, test func(t *testing.T, refuse bool)) {
	t.Run("placed", func(t *testing.T) { test(t, false) })
	t.Run("buffered", func(t *testing.T) { test(t, true) })
}
