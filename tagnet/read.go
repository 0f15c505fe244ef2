package tagnet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// A reader is the receiving half of a connection.
type reader struct {
	open     context.Context // ends when the connection is closed or fails
	stop     context.CancelCauseFunc
	deadline deadline

	sync.Mutex // held throughout a Read
	next       sequence
	chunk      *chunk
	arriving   bool   // the chunk's receive has not been collected
	unread     []byte // of the chunk
	taken      int    // cost for which no credit has been returned
	err        error  // returned by every later Read
}

// Read implements [net.Conn].
func (c *Conn) Read(p []byte) (int, error) {
	c.in.Lock()
	n, err := c.read(p)
	c.in.Unlock()
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, errEndOfData):
		return 0, io.EOF
	}
	return 0, c.opError("read", err)
}

// errEndOfData stands for io.EOF, which the failure of a lane may also wrap.
var errEndOfData = errors.New("end of data")

func (c *Conn) read(p []byte) (int, error) {
	in := &c.in
	period := in.deadline.current.Load()
	ctx := period.ctx
	switch {
	case c.closed.Load():
		return 0, net.ErrClosed
	case period.expired.Load():
		return 0, os.ErrDeadlineExceeded
	case len(p) == 0:
		return 0, nil
	case in.err != nil:
		return 0, in.err
	}
	if in.chunk == nil {
		n, err := c.claim(ctx, p)
		if in.chunk == nil {
			return n, err
		}
	}
	if in.arriving {
		if err := c.awaitChunk(ctx); err != nil {
			return 0, err
		}
	}
	n := copy(p, in.unread)
	in.unread = in.unread[n:]
	if len(in.unread) == 0 {
		c.returnCredit(len(in.chunk.data))
		in.chunk.free()
		in.chunk, in.unread = nil, nil
	}
	return n, nil
}

// claim waits for the next message. It either receives it into p, or starts to
// receive it into a chunk. A deadline must never cancel a receive that has
// matched, since that can lose the message.
func (c *Conn) claim(ctx context.Context, p []byte) (int, error) {
	in := &c.in
	m, err := c.host.scope.Probe(ctx, c.from(in.next.channel()))
	if err != nil {
		return 0, reason(ctx, err)
	}
	in.next++
	switch {
	case m.Len == 0 || m.Len > maxChunk:
		_, _ = m.Recv(c.life, nil) // there is nothing to keep
		in.err = errEndOfData
		if m.Len > 0 {
			in.err = fmt.Errorf("%w: a message of %d bytes is too long for a connection", endpoint.ErrProtocol, m.Len)
		}
		return 0, in.err
	case m.Len <= len(p) && !in.deadline.armed.Load():
		if _, err := m.Recv(in.open, p[:m.Len]); err != nil {
			in.err = reason(in.open, err)
			return 0, in.err
		}
		c.returnCredit(m.Len)
		return m.Len, nil
	}
	in.chunk, in.arriving = newChunk(m.Len), true
	in.chunk.request = m.IRecvBuffer(mem.Of(in.chunk.data))
	return 0, nil
}

func (c *Conn) awaitChunk(ctx context.Context) error {
	in := &c.in
	i, _, err := endpoint.WaitAny(ctx, in.chunk.request)
	if i < 0 {
		return reason(ctx, err)
	}
	in.arriving = false
	if err != nil {
		in.err = err
		return err
	}
	in.unread = in.chunk.data
	return nil
}

// returnCredit counts a message of n bytes as read, and sends credit for each full quantum.
func (c *Conn) returnCredit(n int) {
	c.in.taken += n + overhead
	for c.in.taken >= quantum {
		c.in.taken -= quantum
		c.signal(signalCredit)
	}
}

// discard takes in the rest of the peer's data, after a Close.
func (c *Conn) discard() {
	in := &c.in
	in.Lock() // later Reads find the connection closed, and touch nothing
	last, arriving := in.chunk, in.arriving
	in.chunk, in.unread = nil, nil
	in.Unlock()
	if arriving {
		_, _ = last.request.Wait(c.life) // nobody will read it
	}
	for ended := errors.Is(in.err, errEndOfData); !ended; in.next++ {
		_, err := c.host.scope.Recv(c.life, &worker.Receive{Selector: c.from(in.next.channel())})
		ended = !errors.Is(err, endpoint.ErrTruncated)
	}
}
