package core

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/link/heaplink"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/rndv"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

var (
	errTestOver = errors.New("the test is over")
	longMessage = bytes.Repeat([]byte("long"), 64<<10)
)

// A gate blocks the calls that enter it until the test opens it.
type gate struct {
	entered, opened chan struct{}
	open            func()
}

func newGate(t *testing.T) *gate {
	g := &gate{entered: make(chan struct{}, 8), opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	context.AfterFunc(t.Context(), g.open)
	return g
}

func (g *gate) enter() {
	g.entered <- struct{}{}
	<-g.opened
}

type memoryLink interface {
	tl.Link
	tl.RemoteMemory
}

// A slowCloser is a link whose Close blocks, and then returns err.
type slowCloser struct {
	memoryLink
	*gate
	err     error
	exposed chan struct{}
}

func (l slowCloser) Close() error {
	l.enter()
	return errors.Join(l.memoryLink.Close(), l.err)
}

func (l slowCloser) Expose(key []byte, buf mem.Buffer, access tl.Access) ([]byte, bool) {
	l.exposed <- struct{}{}
	return l.memoryLink.Expose(key, buf, access)
}

// A slowRegistrar is a link whose registrations block.
type slowRegistrar struct {
	memoryLink
	*gate
	released chan struct{}
}

func (slowRegistrar) NeedsRegistration(mem.Buffer) bool { return true }

func (l slowRegistrar) Register(buf mem.Buffer, access tl.Access) tl.Registration {
	l.enter()
	return slowRegistration{l, buf, access}
}

type slowRegistration struct {
	link   slowRegistrar
	buf    mem.Buffer
	access tl.Access
}

func (r slowRegistration) Release() { r.link.released <- struct{}{} }
func (r slowRegistration) Expose(key []byte) ([]byte, bool) {
	return r.link.Expose(key, r.buf, r.access)
}

// A slowRevoker is a link whose revocations block, and then return err.
type slowRevoker struct {
	memoryLink
	*gate
	err error
}

func (l slowRevoker) Revoke(key []byte) (finish func() error) {
	l.memoryLink.Revoke(key)
	return func() error {
		l.enter()
		return l.err
	}
}

// A trio is a worker with a session on a slow link, and a second session to another peer.
type trio struct {
	t                    *testing.T
	ctx                  context.Context
	slow, slowPeer       *Session
	healthy, healthyPeer *Session
}

func newTrio(t *testing.T, protocol rndv.Protocol, wrap func(memoryLink) tl.Link) *trio {
	var workers [3]*Worker
	for i := range workers {
		w, err := NewWorker(Config{
			ID: tagmatch.PeerIDFrom(uint64(1 + i)), EagerLimit: -1, UnexpectedLimit: 64 << 20, Protocol: protocol, Logger: slog.New(slog.DiscardHandler),
		})
		require.NoError(t, err)
		workers[i] = w
		t.Cleanup(func() {
			w.Lock()
			for _, sess := range w.Sessions() {
				sess.Abort(errTestOver)
			}
			w.Unlock()
			w.Close()
		})
	}
	attach := func(w, peer *Worker, link tl.Link) *Session {
		w.Lock()
		defer w.Unlock()
		sess := w.Open(peer.config.ID)
		sess.Attach(Attachment{Link: link, Costs: heaplink.Costs()})
		return sess
	}
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	t.Cleanup(cancel)
	tr := &trio{t: t, ctx: ctx}
	near, far := heaplink.Pair()
	tr.slow, tr.slowPeer = attach(workers[0], workers[1], wrap(near.(memoryLink))), attach(workers[1], workers[0], far)
	near, far = heaplink.Pair()
	tr.healthy, tr.healthyPeer = attach(workers[0], workers[2], near), attach(workers[2], workers[0], far)
	<-tr.slow.Ready()
	<-tr.slowPeer.Ready()
	return tr
}

func startSend(sess *Session, data []byte) endpoint.Request {
	return Request((*locked)(sess).StartSend(0, mem.Of(data), false))
}

func startRecv(sess *Session, into []byte) endpoint.Request {
	sess.worker.Lock()
	defer sess.worker.Unlock()
	return Request(sess.worker.Plain().StartRecv(&Receive{Selector: tagmatch.Any().From(sess.peer), Buffer: mem.Of(into)}).Handle())
}

func isPending(sess *Session, r endpoint.Request) bool {
	sess.worker.Lock()
	defer sess.worker.Unlock()
	return HandleOf(r).Pending()
}

func (tr *trio) wait(r endpoint.Request) error {
	_, err := r.Wait(tr.ctx)
	return err
}

// locked calls f under the lock of the worker that has the slow link.
func (tr *trio) locked(f func()) {
	tr.slow.worker.Lock()
	defer tr.slow.worker.Unlock()
	f()
}

// requireHealthyWorks sends a long message each way on the second session.
func (tr *trio) requireHealthyWorks() {
	for _, way := range [][2]*Session{{tr.healthy, tr.healthyPeer}, {tr.healthyPeer, tr.healthy}} {
		got := make([]byte, len(longMessage))
		sent, received := startSend(way[0], longMessage), startRecv(way[1], got)
		require.NoError(tr.t, tr.wait(received))
		require.NoError(tr.t, tr.wait(sent))
		require.True(tr.t, bytes.Equal(longMessage, got))
	}
}

func TestASlowCloseHoldsUpNoOtherSession(t *testing.T) {
	for name, end := range map[string]func(*trio){
		"close":           func(tr *trio) { assert.NoError(tr.t, tr.slow.Close(tr.ctx)) },
		"abort":           func(tr *trio) { (*locked)(tr.slow).Abort(errTestOver) },
		"the peer aborts": func(tr *trio) { (*locked)(tr.slowPeer).Abort(errTestOver); tr.slow.awaitRelease() },
	} {
		t.Run(name, func(t *testing.T) {
			g := newGate(t)
			tr := newTrio(t, rndv.Auto, func(l memoryLink) tl.Link { return slowCloser{memoryLink: l, gate: g} })
			ended := make(chan struct{})
			go func() {
				end(tr)
				close(ended)
			}()
			<-g.entered
			tr.requireHealthyWorks()
			select {
			case <-ended:
				t.Fatal("the call returned before its link had closed")
			default:
			}
			g.open()
			<-ended
		})
	}
}

func TestAnExposedBufferStaysPendingUntilItsLinkHasClosed(t *testing.T) {
	for name, closeErr := range map[string]error{"the writer stops": nil, "it does not": tl.ErrStillWriting} {
		t.Run(name, func(t *testing.T) {
			g, exposed := newGate(t), make(chan struct{}, 1)
			tr := newTrio(t, rndv.ByWrite, func(l memoryLink) tl.Link { return slowCloser{l, g, closeErr, exposed} })
			tr.slowPeer.worker.Lock() // so the peer announces a message, and then stalls
			tr.slowPeer.worker.Plain().StartSend(tr.slowPeer, &Send{Buffer: mem.Of(longMessage)})
			received := startRecv(tr.slow, make([]byte, len(longMessage)))
			<-exposed
			(*locked)(tr.slow).Fail(errTestOver)
			tr.slowPeer.worker.Unlock()

			<-g.entered
			tr.requireHealthyWorks()
			require.True(t, isPending(tr.slow, received))
			g.open()
			err := tr.wait(received)
			require.ErrorIs(t, err, errTestOver)
			assert.Equal(t, closeErr != nil, errors.Is(err, endpoint.ErrBufferLost))
		})
	}
}

func TestASlowRegistrationHoldsUpNoOtherSession(t *testing.T) {
	for _, protocol := range []rndv.Protocol{rndv.ByRead, rndv.ByWrite} {
		t.Run(protocol.String(), func(t *testing.T) {
			g := newGate(t)
			tr := newTrio(t, protocol, func(l memoryLink) tl.Link { return slowRegistrar{memoryLink: l, gate: g} })
			from, to := tr.slow, tr.slowPeer
			if protocol == rndv.ByWrite {
				from, to = to, from
			}
			got := make([]byte, len(longMessage))
			sent, received := startSend(from, longMessage), startRecv(to, got)
			<-g.entered
			tr.requireHealthyWorks()
			g.open()
			require.NoError(t, tr.wait(received))
			require.NoError(t, tr.wait(sent))
			assert.True(t, bytes.Equal(longMessage, got))
		})
	}
}

// startRevoking sends a long message, and returns once the slow side is revoking its key. That
// side sends if the protocol reads, and otherwise receives. held is its operation.
func (tr *trio) startRevoking(protocol rndv.Protocol, g *gate) (held endpoint.Request) {
	got := make([]byte, len(longMessage))
	var other endpoint.Request
	if protocol == rndv.ByRead {
		held, other = startSend(tr.slow, longMessage), startRecv(tr.slowPeer, got)
	} else {
		other, held = startSend(tr.slowPeer, longMessage), startRecv(tr.slow, got)
	}
	<-g.entered
	require.NoError(tr.t, tr.wait(other))
	require.True(tr.t, bytes.Equal(longMessage, got))
	return held
}

func TestASlowRevocationHoldsUpNoOtherSession(t *testing.T) {
	for name, meanwhile := range map[string]func(tr *trio, held endpoint.Request){
		"nothing": func(*trio, endpoint.Request) {},
		"cancel":  func(_ *trio, held endpoint.Request) { held.Cancel() },
		"close":   func(tr *trio, _ endpoint.Request) { tr.locked(tr.slow.BeginClose) },
		"abort":   func(tr *trio, _ endpoint.Request) { tr.locked(func() { tr.slow.Abort(errTestOver) }) },
		"the peer fails": func(tr *trio, _ endpoint.Request) {
			(*locked)(tr.slowPeer).Fail(errTestOver)
			<-tr.slow.ctx.Done()
		},
	} {
		for _, protocol := range []rndv.Protocol{rndv.ByRead, rndv.ByWrite} {
			t.Run(name+"/"+protocol.String(), func(t *testing.T) {
				g := newGate(t)
				tr := newTrio(t, protocol, func(l memoryLink) tl.Link { return slowRevoker{memoryLink: l, gate: g} })
				held := tr.startRevoking(protocol, g)
				meanwhile(tr, held)
				tr.requireHealthyWorks()
				require.True(t, isPending(tr.slow, held), "it ended while the peer could reach its buffer")
				select {
				case <-tr.slow.released:
					t.Fatal("the session was released with an operation pending")
				default:
				}
				g.open()
				require.NoError(t, tr.wait(held), "the message had arrived")
				if name == "close" {
					require.NoError(t, tr.slow.Close(tr.ctx))
				}
			})
		}
	}
}

func TestAFailedRevocationClosesTheLinkFirst(t *testing.T) {
	for protocol, want := range map[rndv.Protocol]error{rndv.ByRead: nil, rndv.ByWrite: errTestOver} {
		t.Run(protocol.String(), func(t *testing.T) {
			revoking, closing := newGate(t), newGate(t)
			tr := newTrio(t, protocol, func(l memoryLink) tl.Link {
				return slowCloser{slowRevoker{l, revoking, errTestOver}, closing, nil, make(chan struct{}, 1)}
			})
			held := tr.startRevoking(protocol, revoking)
			revoking.open()
			<-closing.entered
			require.True(t, isPending(tr.slow, held))
			closing.open()
			require.ErrorIs(t, tr.wait(held), want)
			require.ErrorIs(t, context.Cause(tr.slow.ctx), errTestOver)
		})
	}
}

func TestACancelledSendDoesNotWaitForItsRegistration(t *testing.T) {
	g, released := newGate(t), make(chan struct{}, 1)
	tr := newTrio(t, rndv.ByRead, func(l memoryLink) tl.Link { return slowRegistrar{l, g, released} })
	matched := startRecv(tr.slowPeer, make([]byte, len(longMessage)))
	long, short := startSend(tr.slow, longMessage), startSend(tr.slow, []byte("next"))
	<-g.entered
	long.Cancel()
	require.ErrorIs(t, tr.wait(long), context.Canceled)
	require.ErrorIs(t, tr.wait(matched), endpoint.ErrAborted)
	require.NoError(t, tr.wait(short))
	got := make([]byte, 4)
	require.NoError(t, tr.wait(startRecv(tr.slowPeer, got)))
	assert.Equal(t, "next", string(got))
	g.open()
	<-released
}
