package quic

import (
	"errors"
	"io"

	"github.com/tagwire/tagwire/internal/link/stream"
	"github.com/tagwire/tagwire/tl"
)

// A link has a stream for each path of a [tl.Bulk].
type link struct {
	paths [streamCount]path
	turn  int // the path that the next Poll tries first

	accepted, gone uint64 // bulk frames
}

type path struct {
	*stream.Link
	err error // what ended it
}

func newLink(c *conn, pool *stream.Pool) *link {
	l := new(link)
	for i := range l.paths {
		l.paths[i].Link = stream.NewLink(stream.Relay(&c.pipes[i], pool), pool)
	}
	return l
}

func (l *link) Start(r tl.Receiver) {
	for _, p := range l.paths {
		p.Start(r)
	}
}

func (*link) Relayed() bool { return true }

func (l *link) Send(h tl.Header, body []byte) bool { return l.paths[controlStream].Send(h, body) }
func (l *link) Flush() bool                        { return l.paths[controlStream].Flush() }

func (l *link) SendBulk(h tl.Header, body []byte) bool {
	if !l.paths[bulkStream].Send(h, body) {
		return false
	}
	l.accepted++
	return true
}

func (l *link) FlushBulk() uint64 {
	if l.paths[bulkStream].Flush() {
		l.gone = l.accepted
	}
	return l.gone
}

// Poll stops at the first path that gets anything done, as the receiver may want no more.
func (l *link) Poll() (progressed bool, err error) {
	for range l.paths {
		p := &l.paths[l.turn]
		l.turn = (l.turn + 1) % len(l.paths)
		if p.err != nil {
			continue
		}
		progressed, p.err = p.Poll()
		if errors.Is(p.err, tl.ErrProtocol) {
			break
		}
		if progressed {
			return true, nil
		}
	}
	return progressed, l.failure()
}

// failure is nil until both streams have ended, which they do together. A peer that
// closes may cut a bulk frame short, so the control stream says how the link ended.
func (l *link) failure() error {
	control, bulk := l.paths[controlStream].err, l.paths[bulkStream].err
	switch {
	case errors.Is(control, tl.ErrProtocol):
		return control
	case errors.Is(bulk, tl.ErrProtocol):
		return bulk
	case control == nil || bulk == nil:
		return nil
	case errors.Is(control, io.EOF) && !errors.Is(bulk, io.EOF) && !errors.Is(bulk, io.ErrUnexpectedEOF):
		return bulk
	}
	return control
}

func (l *link) Arm() bool {
	if l.failure() != nil {
		return false
	}
	for _, p := range l.paths {
		if p.err == nil && !p.Arm() {
			return false
		}
	}
	return true
}

func (l *link) Close() error {
	// Closing either stream closes both. The control stream goes first, as it may hold a last frame.
	return errors.Join(l.paths[controlStream].Close(), l.paths[bulkStream].Close())
}
