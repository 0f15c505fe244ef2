package fuzz_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/link/ring"
	"github.com/tagwire/tagwire/internal/link/stream"
	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/tl"
)

// FuzzStreams checks the parsers of what a peer sends or writes to shared memory.
func FuzzStreams(f *testing.F) {
	const header = "word one" + "word two" + "and last"
	hello := "\x02tagwire\x02\x3c\x00" + "identity" + "features" + "liveness" + strings.Repeat("n", 32) + "\x03tcp"
	slot := func(length string) string { return "\x00\x01\x00\x00" + length + header + strings.Repeat("b", 32) }
	fuzzParsers(f, slices.Concat([]parser{
		{parseHello, []string{hello}},
		{parseWireUp, []string{"\x00" + "\x00" + "\x01", "\x01" + "\x02\x04self\x03far\x03sh\xff\x00" + "\x01"}},
		{parseFraming, []string{
			"\x00\x00" + "\x02\x00\x00\x00" + header + "hi" + "\x00\x00\x00\x00" + header,
			"\x09\x04" + "\x00\x40\x00\x00" + header,
			"\x0f\x05" + "\x00\x50\x00\x00" + header,
		}},
		{parseSlots, []string{slot("\x20\x00\x00\x00") + slot("\x00\x04\x00\x00") + slot("\x21\x00\x00\x00")}},
	}, shmParsers(f), connectionParsers)...)
}

// A recording is a connection whose peer has sent all that it will.
type recording struct {
	net.Conn
	sent    *bytes.Reader
	answers int
}

func (r *recording) Read(b []byte) (int, error)  { return r.sent.Read(b) }
func (r *recording) Write(b []byte) (int, error) { r.answers++; return len(b), nil }

// parseHello gives the input to both parts of the handshake. No recording can pass
// either, so an input counts as accepted if the hello is answered.
func parseHello(t *testing.T, input []byte) error {
	dialer, acceptor := &recording{sent: bytes.NewReader(input)}, &recording{sent: bytes.NewReader(input)}
	_, err1 := handshake.Initiate(t.Context(), dialer, handshake.Key{}, handshake.Hello{}, 0)
	_, err := handshake.Respond(t.Context(), acceptor, handshake.Key{}, handshake.Hello{})
	_, skew := errors.AsType[*handshake.VersionError](err)
	for _, err := range []error{err1, err} {
		require.Error(t, err)
		require.True(t, skew || handshake.Transient(err) || errors.Is(err, handshake.ErrForeign) || errors.Is(err, handshake.ErrSecret), err)
	}

	sound := len(input) >= 68 && string(input[1:8]) == "tagwire" && input[0] >= 2 && input[8] <= 2 && input[34] < 0x80
	if sound {
		body, purpose := int(binary.LittleEndian.Uint16(input[9:])), int(input[67])
		sound = purpose <= 32 && body >= 57+purpose && body <= min(1024, len(input)-11)
	}
	require.Equal(t, sound, dialer.answers >= 2, err1)
	require.Equal(t, sound, acceptor.answers > 0 && !skew, err)
	if sound {
		return nil
	}
	return err
}

// A frameLog is a receiver that writes out again the frames that it is given.
type frameLog struct {
	written []byte
	places  bool
	room    []byte
}

func (l *frameLog) Deliver(h tl.Header, body []byte) bool {
	l.written = binary.LittleEndian.AppendUint32(l.written, uint32(len(body)))
	for _, word := range []uint64{h.W0, h.W1, h.W2} {
		l.written = binary.LittleEndian.AppendUint64(l.written, word)
	}
	l.written = append(l.written, body...)
	return h.W0%2 == 0
}

func (l *frameLog) Place(_ tl.Header, n int) []byte {
	if l.places && l.room == nil {
		l.room = make([]byte, n)
	}
	return l.room
}

func (l *frameLog) Placed(h tl.Header, n int) { l.Deliver(h, l.room[:n]); l.room = nil }
func (*frameLog) Wake()                       {}

// drain polls a link until it has nothing more to give.
func (l *frameLog) drain(link interface {
	Start(tl.Receiver)
	Poll() (bool, error)
},
) error {
	for link.Start(l); ; {
		if progressed, err := link.Poll(); err != nil || !progressed {
			return err
		}
	}
}

// A trickle is a stream that gives a few bytes at a time.
type trickle struct {
	stream.Conn
	rest []byte
	most int
}

func (*trickle) Start(func()) {}

func (c *trickle) Read(a, b []byte) (int, error) {
	if len(c.rest) == 0 {
		return 0, io.EOF
	}
	part := c.rest[:min(c.most, len(c.rest))]
	n := copy(a, part)
	n += copy(b, part[n:])
	c.rest = c.rest[n:]
	return n, nil
}

// parseFraming compares a link with a reader that sees the whole stream at once.
// The first byte says how the stream is cut up. The second says how much filling
// follows the input, so that a short one can hold a long frame.
func parseFraming(t *testing.T, input []byte) error {
	if len(input) < 2 {
		return io.ErrUnexpectedEOF
	}
	data := slices.Clone(input[2:])
	for i := range int(input[1]%16) << 12 {
		data = append(data, byte(i%251))
	}
	log := frameLog{places: input[1]%2 == 0}
	err := log.drain(stream.NewLink(&trickle{rest: data, most: 1 << (input[0] % 18)}, new(stream.Pool)))

	const prefix = 28
	rest, tooLong := data, false
	for len(rest) >= prefix {
		n := binary.LittleEndian.Uint32(rest)
		tooLong = n > tl.MaxBody
		if tooLong || len(rest) < prefix+int(n) {
			break
		}
		rest = rest[prefix+n:]
	}
	require.True(t, bytes.Equal(data[:len(data)-len(rest)], log.written), "the frames delivered are not those sent")
	switch {
	case tooLong:
		require.ErrorContains(t, err, "past the limit")
	case len(rest) > 0:
		require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	default:
		require.ErrorIs(t, err, io.EOF)
		return nil
	}
	return err
}

// parseSlots lays the input over the first slots of a fresh ring.
func parseSlots(t *testing.T, input []byte) error {
	const bulk, firstSlot, slotLen, slots, inline = 4 << 10, 512, 64, 256, 32
	memory := make([]byte, ring.Size(bulk))
	rest := memory[firstSlot:][:slots*slotLen]
	copy(rest[:len(rest)-slotLen], input)

	var port ring.Port
	var log frameLog
	port.Init(ring.New(bulk), ring.Mapped(memory), func() {})
	err := log.drain(&port)

	var want []byte
	for ; ; rest = rest[slotLen:] {
		stamp, n := binary.NativeEndian.Uint32(rest), binary.NativeEndian.Uint32(rest[4:])
		if stamp != slots || n > bulk/4 {
			require.Equal(t, stamp != 0, errors.Is(err, ring.ErrDamaged), err)
			break
		}
		body := make([]byte, n) // as the bulk area is
		if n <= inline {
			copy(body, rest[slotLen-inline:])
		}
		want = append(append(want, rest[4:slotLen-inline]...), body...)
	}
	require.True(t, bytes.Equal(want, log.written), "the frames delivered are not those in the ring")
	return err
}
