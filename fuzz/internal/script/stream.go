package script

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/tagwire/tagwire/tl"
)

// MaxStreamBody is the longest body on the tcp lane.
const MaxStreamBody = 1 << 20

// A stream carries frames as the tcp lane does.
type stream struct {
	conn net.Conn
	in   *bufio.Reader
	out  *bufio.Writer
}

// StreamPrefix returns what precedes a body of the given length on the tcp lane.
func StreamPrefix(f Frame, length uint32) []byte {
	return appendHeader(le.AppendUint32(make([]byte, 0, 28), length), f.header())
}

func appendHeader(b []byte, h tl.Header) []byte {
	return le.AppendUint64(le.AppendUint64(le.AppendUint64(b, h.W0), h.W1), h.W2)
}

func parseHeader(b []byte) tl.Header {
	return tl.Header{W0: le.Uint64(b), W1: le.Uint64(b[8:]), W2: le.Uint64(b[16:])}
}

func (s *stream) send(frames []Frame) error {
	if err := s.conn.SetWriteDeadline(time.Now().Add(Patience)); err != nil {
		return err
	}
	for _, f := range frames { // Flush reports a write that failed
		_, _ = s.out.Write(StreamPrefix(f, uint32(len(f.Body))))
		_, _ = s.out.Write(f.Body)
	}
	return s.out.Flush()
}

func (s *stream) receive() (Frame, error) {
	if err := s.conn.SetReadDeadline(time.Now().Add(Patience)); err != nil {
		return Frame{}, err
	}
	var prefix [28]byte
	if _, err := io.ReadFull(s.in, prefix[:]); err != nil {
		return Frame{}, err
	}
	length := le.Uint32(prefix[:])
	if length > MaxStreamBody {
		return Frame{}, fmt.Errorf("a body of %d bytes", length)
	}
	body := make([]byte, length)
	if _, err := io.ReadFull(s.in, body); err != nil {
		return Frame{}, err
	}
	return frameOf(parseHeader(prefix[4:]), body), nil
}

func (s *stream) close() { s.conn.Close() }
