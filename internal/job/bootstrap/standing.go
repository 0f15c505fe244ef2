package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"

	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

// A StandingRoot is the root of a launcher that replaces ranks. Once the job has started, its
// ranks can meet there again, any number of times, with replacements among them. Each meeting
// begins with the first entry after the last has ended.
type StandingRoot struct {
	info RootInfo

	mu      sync.Mutex
	server  *handshake.Server
	meeting *Root // the latest; it has no goroutine, and shares the server
	started int   // how many meetings before the latest have succeeded
	final   bool  // the latest meeting has failed, and no other will follow
}

// NewStandingRoot starts a root on loopback, which lasts until it is closed.
func NewStandingRoot(key handshake.Key) (*StandingRoot, error) {
	l, err := tcpnet.Network{}.Listen("127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("starting the job's root: %w", err)
	}
	s := &StandingRoot{info: RootInfo{Key: key, Where: tcpnet.Locate(l)}}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.server = handshake.Serve(l, key, hello(0), nil, s.serve)
	s.beginMeeting()
	return s, nil
}

// Info returns what a rank needs to join.
func (s *StandingRoot) Info() RootInfo { return s.info }

// Meetings returns how many meetings have succeeded.
func (s *StandingRoot) Meetings() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.advance()
	return s.started
}

// Exited reports that a rank has ended and will not be replaced; why is a phrase such as "exited
// with status 1". That fails the meeting under way, and every rank that comes later.
func (s *StandingRoot) Exited(rank int, why string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.advance()
	if s.started == 0 {
		s.meeting.Exited(rank, why)
	}
	s.end(fmt.Sprintf("rank %d %s, so the job takes no more replacements", rank, why))
}

// Close stops the root and waits until it is done.
func (s *StandingRoot) Close() {
	s.mu.Lock()
	s.end("its launcher has ended")
	s.mu.Unlock()
	s.server.Close()
}

// end fails the meeting under way, and leaves a failed one in its place for good.
func (s *StandingRoot) end(reason string) {
	if s.final {
		return
	}
	s.meeting.job.abandon(&failure{reason: reason})
	s.advance()
	s.final = true
	if s.started > 0 {
		s.beginMeeting()
		s.meeting.job.abandon(&failure{reason: reason})
	}
}

// advance begins the next meeting if the latest has ended. A job that has failed to start has no next.
func (s *StandingRoot) advance() {
	j := s.meeting.job
	if s.final || !j.settled.happened() {
		return
	}
	if j.failure == nil {
		s.started++
	}
	if s.started > 0 {
		s.beginMeeting()
	}
}

func (s *StandingRoot) beginMeeting() {
	s.meeting = &Root{server: s.server, serving: make(event), log: slog.New(slog.DiscardHandler), job: newJob(tcpnet.DescriptorLimit())}
	s.meeting.serving.fire()
	s.meeting.job.again = s.started > 0 && !s.final
}

func (s *StandingRoot) serve(ctx context.Context, conn net.Conn, peer handshake.Hello) {
	defer conn.Close()
	if peer.Purpose != purpose {
		return
	}
	g, err := readEntry(ctx, conn)
	if err == nil {
		s.register(g).attend(g)
	}
}

// register enters a rank in the meeting under way, and returns that.
func (s *StandingRoot) register(g rankConn) *Root {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		s.advance()
		if s.meeting.job.register(g.entry, g.conn.RemoteAddr().String()) {
			return s.meeting
		}
	}
}

// CanMeetAgain reports whether err is the failure of a meeting after which the root holds another.
func CanMeetAgain(err error) bool {
	f, failed := errors.AsType[*failure](err)
	return failed && f.again
}
