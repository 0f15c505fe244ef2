package collectives

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/peer"
	"github.com/tagwire/tagwire/tagmatch"
)

// A tag on the wire has one bit that marks a collective, 31 bits of context that
// tell communicators apart, and 32 bits that are the user's or the collective's.
const (
	collectiveBit = 1 << 63
	contextShift  = 32
	contextMask   = 1<<63 - 1<<contextShift
)

// A Comm is one rank's hold on a communicator: a group of ranks whose traffic no
// other group sees. Any number of goroutines may use it. It must be closed.
type Comm struct {
	world   *world
	hub     *peer.Hub
	base    uint64 // the context, in its place in a tag
	rank    int
	members []int // the world's rank for each of ours
	ranks   map[tagmatch.PeerID]int

	// The hub's lock guards the rest.
	conns   []*peer.Conn // by rank; nil until needed
	refusal error        // why no operation can start: it is broken or closed
	broken  error
	closed  bool
	closing *closing // nil unless Close came before any Abort
	// failure is why no collective can finish, and deserted why no any-source
	// receive can be waited for.
	failure, deserted error
	usesAnySource     bool
	calls             calls
}

// A closing is the first call of Close, as later calls and Abort see it.
type closing struct {
	interrupt context.CancelFunc
	done      chan struct{}
	err       error // guarded by the hub's lock, and final once done is closed
}

func (w *world) newComm(context uint32, members []int) *Comm {
	c := &Comm{
		world:   w,
		hub:     w.hub,
		base:    uint64(context) << contextShift,
		rank:    slices.Index(members, w.rank),
		members: members,
		conns:   make([]*peer.Conn, len(members)),
		ranks:   make(map[tagmatch.PeerID]int, len(members)),
	}
	for rank, m := range members {
		c.ranks[w.members[m].id] = rank
	}
	w.comms = append(w.comms, c)
	return c
}

// Rank returns this rank's number, from 0 to Size()-1.
func (c *Comm) Rank() int { return c.rank }

// Size returns the number of ranks.
func (c *Comm) Size() int { return len(c.members) }

// Lanes returns the lanes in use to a rank, best first. Connections are made when
// first needed, and until then there are none.
func (c *Comm) Lanes(rank int) []string {
	if rank < 0 || rank >= c.Size() {
		return nil
	}
	if e, ok := c.world.worker.Endpoint(c.world.members[c.members[rank]].id); ok {
		return e.Lanes()
	}
	return nil
}

func (c *Comm) conn(rank int) *peer.Conn {
	if c.conns[rank] == nil {
		c.connect(rank)
	}
	return c.conns[rank]
}

//go:noinline
func (c *Comm) connect(rank int) { c.conns[rank] = c.world.conn(c.members[rank]) }

// Close releases the communicator. It waits for this rank's sends, but not for
// other ranks to close: if it returns nil, they have received or hold all that
// it sent. Receives that are still unmatched fail, and collectives that are still
// under way are cancelled. Later calls wait for the first and return its result.
// After Abort there is nothing to close, and it returns nil.
func (c *Comm) Close(ctx context.Context) error {
	if c == nil {
		return errNoComm
	}
	c.hub.Lock()
	if c.closed {
		first := c.closing
		c.hub.Unlock()
		if first == nil {
			return nil
		}
		return first.wait(ctx)
	}
	if len(c.calls.active) > 0 {
		c.breakAll(fmt.Errorf("it closed during %v: %w", c.calls.active[0], errClosed))
	}
	c.leave(errClosed)
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	cl := &closing{interrupt: interrupt, done: make(chan struct{})}
	c.closing = cl
	c.hub.Unlock()

	err := c.world.worker.Close(ctx)

	c.hub.Lock()
	defer c.hub.Unlock()
	if err != nil && cl.err == nil {
		cl.err = fmt.Errorf("closing the communicator: %w", c.blame(err))
	}
	close(cl.done)
	return cl.err
}

func (cl *closing) wait(ctx context.Context) error {
	select {
	case <-cl.done:
	case <-ctx.Done():
	}
	if !cl.finished() {
		return fmt.Errorf("another call is still closing the communicator: %w", fault.Ended(ctx))
	}
	return cl.err
}

func (cl *closing) finished() bool {
	select {
	case <-cl.done:
		return true
	default:
		return false
	}
}

// Abort breaks the communicator for every rank and releases it, without waiting
// for any of them. Their operations fail with a [*RankError] that names this rank,
// matches endpoint.ErrAborted and has cause's text. A Close that is still waiting
// fails likewise, and ranks that are still connected see their connections aborted.
func (c *Comm) Abort(cause error) {
	if c == nil {
		return
	}
	if cause == nil {
		cause = errors.New("no cause was given")
	}
	aborted := &RankError{Rank: c.rank, Err: fmt.Errorf("%w: %w", fault.ErrAborted, cause)}
	c.hub.Lock()
	if cl := c.closing; cl != nil && !cl.finished() && cl.err == nil {
		cl.err = fmt.Errorf("closing the communicator: %w", aborted)
		c.hub.Unlock()
		c.world.abort(cause)
		cl.interrupt() // it may be waiting for a wire-up rather than a connection
		<-cl.done
		return
	}
	if c.closed {
		c.hub.Unlock()
		return
	}
	c.breakAll(aborted)
	c.leave(c.refusal)
	c.hub.Unlock()
	c.world.abort(cause)
}

// leave takes the communicator out of its world.
func (c *Comm) leave(refusal error) {
	c.closed, c.refusal = true, refusal
	c.world.comms = slices.DeleteFunc(c.world.comms, func(open *Comm) bool { return open == c })
}
