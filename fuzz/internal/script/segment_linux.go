package script

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"syscall"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// The sizes that a ring's bulk area may have.
const (
	SmallBulk = 1 << 18
	LargeBulk = 1 << 21
)

// AllSeals are the seals that a segment must have.
const AllSeals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL

// Slots is the number of frames that a ring holds.
const Slots = 256

// ExchangeBuffers is the number of exchange buffers in a segment with large bulk areas. The dialer
// starts with the first half.
const ExchangeBuffers = 32

// MinExchanged is the shortest body that may lie in an exchange buffer.
const MinExchanged = 8192

const exchangeSize = 1 << 16

// Offsets in a segment, and in a ring.
const (
	ringsAt      = 4096
	consumedAt   = 128
	wantsFrameAt = 256
	wantsRoomAt  = 384
	slotsAt      = 512
	bulkAt       = 20480
)

// SegmentSize returns the size of a segment whose rings have bulk areas of a size.
func SegmentSize(bulk int) int {
	size := ringsAt + 2*(bulkAt+bulk)
	if bulk == LargeBulk {
		size += ExchangeBuffers * exchangeSize
	}
	return size
}

// Memfd returns a file of zeros, which is closed when the test ends.
func (c *Conn) Memfd(size, seals int) int {
	c.tb.Helper()
	fd, err := unix.MemfdCreate("script", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	require.NoError(c.tb, err)
	c.tb.Cleanup(func() { _ = unix.Close(fd) })
	require.NoError(c.tb, unix.Ftruncate(fd, int64(size)))
	_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, seals)
	require.NoError(c.tb, err)
	return fd
}

// Offer plays the dialer's part of the shm lane's set-up, and returns the reason in
// the answer.
func (c *Conn) Offer(version byte, fds ...int) (reason string) {
	c.tb.Helper()
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	_, _, err := c.conn.(*net.UnixConn).WriteMsgUnix([]byte{version, 0}, rights, nil)
	require.NoError(c.tb, err)
	require.EqualValues(c.tb, 1, c.u8(), "the version of the answer")
	return c.short()
}

// A Segment is the dialer's side of a shm link. A test can write invalid values into it.
type Segment struct {
	socket  *net.UnixConn
	out, in ring

	exchange []byte
	received []byte // the numbers of the exchange buffers that the worker has passed to this side
}

// Segment is Link for a dialer on the shm lane, without the lane's driver.
func (c *Conn) Segment(bulk int) (*Link, *Segment) {
	c.tb.Helper()
	size := SegmentSize(bulk)
	fd := c.Memfd(size, AllSeals)
	memory, err := unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	require.NoError(c.tb, err)
	c.tb.Cleanup(func() { _ = unix.Munmap(memory) })
	require.Empty(c.tb, c.Offer(1, fd), "the worker's reason to refuse the segment")

	rings := memory[ringsAt:][:2*(bulkAt+bulk)]
	s := &Segment{socket: c.conn.(*net.UnixConn), exchange: memory[ringsAt+len(rings):]}
	s.out.memory, s.in.memory = rings[:len(rings)/2], rings[len(rings)/2:]
	return c.peer.newLink(s), s
}

// Forge publishes the next slot with any length, and with a sequence number that is
// off by skew.
func (s *Segment) Forge(f Frame, length, skew uint32) {
	slot, sequence := s.out.next()
	appendHeader(slot[8:8], f.header())
	word(slot).Store(uint64(length)<<32 | uint64(sequence+skew))
	s.out.frames++
	s.signal(s.out.memory[wantsFrameAt:])
}

// SetExchangeBuffer writes into the next slot which exchange buffer holds its body; 0 means none.
func (s *Segment) SetExchangeBuffer(exchangeBuffer byte) {
	slot, _ := s.out.next()
	slot[32] = exchangeBuffer
}

func (s *Segment) exchangeBuffer(number byte, n int) []byte {
	return s.exchange[int(number-1)*exchangeSize:][:n]
}

// ReportConsumed tells the worker that so many of its frames and bulk bytes are consumed.
func (s *Segment) ReportConsumed(frames, bytes uint32) {
	word(s.in.memory[consumedAt:]).Store(uint64(bytes)<<32 | uint64(frames))
	s.signal(s.in.memory[wantsRoomAt:])
}

func (s *Segment) signal(flag []byte) {
	if (*atomic.Uint32)(unsafe.Pointer(&flag[0])).Swap(0) != 0 {
		_, _ = s.socket.Write([]byte{0}) // if the worker has gone, ended says so
	}
}

// ended reports whether the worker has closed the socket.
func (s *Segment) ended() bool {
	raw, err := s.socket.SyscallConn()
	if err != nil {
		return true
	}
	var ended bool
	err = raw.Control(func(fd uintptr) {
		n, err := unix.Read(int(fd), make([]byte, 64))
		ended = n == 0 || errors.Is(err, syscall.ECONNRESET)
	})
	return ended || err != nil
}

func (s *Segment) send(frames []Frame) error {
	for _, f := range frames {
		body, used := s.out.body(len(f.Body))
		var room bool
		if err := await(func() bool {
			consumed := word(s.out.memory[consumedAt:]).Load()
			room = s.out.frames-uint32(consumed) < Slots && used-uint32(consumed>>32) <= s.out.bulk()
			return room || s.ended()
		}); err != nil {
			return err
		}
		if !room {
			return io.EOF
		}
		if len(body) >= MinExchanged {
			s.SetExchangeBuffer(0)
			if len(s.received) > 0 {
				s.SetExchangeBuffer(s.received[0])
				body, used, s.received = s.exchangeBuffer(s.received[0], len(body)), s.out.used, s.received[1:]
			}
		}
		copy(body, f.Body)
		s.out.used = used
		s.Forge(f, uint32(len(f.Body)), 0)
	}
	return nil
}

func (s *Segment) receive() (Frame, error) {
	slot, sequence := s.in.next()
	arrived := func() bool { return uint32(word(slot).Load()) == sequence }
	if err := await(func() bool { return arrived() || s.ended() }); err != nil {
		return Frame{}, err
	}
	if !arrived() {
		return Frame{}, io.EOF
	}
	body, used := s.in.body(int(word(slot).Load() >> 32))
	if number := slot[32]; len(body) >= MinExchanged && number != 0 {
		body, used, s.received = s.exchangeBuffer(number, len(body)), s.in.used, append(s.received, number)
	}
	f := frameOf(parseHeader(slot[8:]), body)
	s.in.frames, s.in.used = s.in.frames+1, used
	s.ReportConsumed(s.in.frames, s.in.used)
	return f, nil
}

func (s *Segment) close() { _ = s.socket.Close() }

// A ring is one direction of a segment, and this side's position in it.
type ring struct {
	memory       []byte
	frames, used uint32
}

// word returns the aligned u64 at the start of b.
func word(b []byte) *atomic.Uint64 { return (*atomic.Uint64)(unsafe.Pointer(&b[0])) }

func (r *ring) bulk() uint32 { return uint32(len(r.memory) - bulkAt) }

func (r *ring) next() (slot []byte, sequence uint32) {
	return r.memory[slotsAt+r.frames%Slots*64:][:64], r.frames - r.frames%Slots + Slots
}

// body returns where the next frame's body of n bytes lies, and the count of bulk
// bytes after it.
func (r *ring) body(n int) (body []byte, used uint32) {
	if n <= 32 {
		slot, _ := r.next()
		return slot[32:][:n], r.used
	}
	start, rounded := r.used, uint32(n+63)&^63
	if left := r.bulk() - start%r.bulk(); rounded > left {
		start += left
	}
	return r.memory[bulkAt+start%r.bulk():][:n], start + rounded
}
