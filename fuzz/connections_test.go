package fuzz_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tagnet"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// The tags of package tagnet, from docs/protocol.md.
const (
	connNotice, connData, connSignal uint64 = 0, 1 << 46, 2 << 46
	connDialer                       uint64 = 1 << 45
)

var connectionParsers = []parser{
	{parseConnNotice, []string{"\x01oweb", "\x01oother", "\x02oweb", "\x02o" + strings.Repeat("s", 300), "\x01o" + strings.Repeat("s", 255)}},
	{parseConnSignals, []string{"a|.", "a|+|+|."}},
}

// A barePeer is a worker that plays the far side of a Host by hand.
type barePeer struct {
	*testing.T
	ctx          context.Context
	host         *tagnet.Host
	scope        *worker.Scope
	toHost, back *endpoint.Endpoint
}

func newBarePeer(t *testing.T) *barePeer {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	t.Cleanup(cancel)
	var workers [2]*worker.Worker
	for i := range workers {
		w, err := worker.New(worker.WithLanes("self"))
		require.NoError(t, err)
		t.Cleanup(func() { _ = w.Close(ctx) }) // ctx has ended, so this aborts
		workers[i] = w
	}
	p := &barePeer{T: t, ctx: ctx, scope: workers[1].Scope(worker.MaxScope)}
	var err error
	p.host, err = tagnet.NewHost(workers[0])
	require.NoError(t, err)
	t.Cleanup(func() { _ = p.host.Close(ctx) })
	p.back, err = workers[0].Connect(ctx, workers[1].Address())
	require.NoError(t, err)
	p.toHost, err = workers[1].Accept(ctx)
	require.NoError(t, err)
	return p
}

func (p *barePeer) send(tag uint64, message []byte) {
	require.NoError(p, p.scope.Send(p.ctx, &worker.Send{To: p.toHost, Tag: tag, Buffer: mem.Of(message)}))
}

func (p *barePeer) recv(buf []byte, sel tagmatch.Selector) (endpoint.Status, error) {
	return p.scope.Recv(p.ctx, &worker.Receive{Selector: sel, Buffer: mem.Of(buf)})
}

// parseConnNotice sends a Host the input as a notice, and then a sound one. An input
// counts as accepted if it is answered.
func parseConnNotice(t *testing.T, input []byte) error {
	input = input[:min(len(input), 1000)]
	p := newBarePeer(t)
	l, err := p.host.Listen("web")
	require.NoError(t, err)
	p.send(connNotice|connDialer|1, input)
	p.send(connNotice|connDialer|2, []byte("\x01oweb"))

	want := ""
	switch {
	case len(input) < 2 || input[1] != 'o':
	case input[0] != 1:
		want = "v\x01"
	case string(input[2:]) == "web":
		want = "a"
	case len(input) <= 257:
		want = "n"
	}
	answer := make([]byte, 8)
	status, err := p.recv(answer, tagmatch.Masked(connSignal, ^uint64(3)))
	require.NoError(t, err)
	if want != "" {
		require.Equal(t, connSignal|1, status.Tag)
		require.Equal(t, want, string(answer[:status.Len]))
	} else {
		require.Equal(t, connSignal|2, status.Tag, "a malformed notice is answered")
	}
	_, err = l.Accept()
	require.NoError(t, err)
	if want == "" {
		return errors.New("the notice is dropped")
	}
	return nil
}

// parseConnSignals gives a dialer that writes without end the parts of the input
// between bars as signals, and then the last signal.
func parseConnSignals(t *testing.T, input []byte) error {
	signals := append(bytes.SplitN(input[:min(len(input), 1000)], []byte("|"), 8), []byte("."))
	p := newBarePeer(t)
	failed := make(chan error, 1)
	go func() {
		c, err := p.host.Dial(p.ctx, p.back, "web")
		for block := make([]byte, 64<<10); err == nil; {
			_, err = c.Write(block)
		}
		failed <- err
	}()
	open := make([]byte, 8)
	status, err := p.recv(open, tagmatch.Masked(connNotice|connDialer, ^uint64(1<<32-1)))
	require.NoError(t, err)
	require.Equal(t, "\x01oweb", string(open[:status.Len]))
	number := status.Tag & (1<<32 - 1)
	for _, s := range signals {
		p.send(connSignal|number, s)
	}
	p.send(connData|number, nil)

	want := endpoint.ErrProtocol
	switch answer := string(signals[0]); {
	case answer == "n", answer == "b", len(answer) == 2 && answer[0] == 'v':
		want = tagnet.ErrRefused
	case answer == "a":
		rest := signals[1:]
		for string(rest[0]) == "+" {
			rest = rest[1:]
		}
		if string(rest[0]) == "." {
			want = endpoint.ErrPeerClosed
		}
	}
	select {
	case err = <-failed:
	case <-p.ctx.Done():
		err = io.ErrNoProgress
	}
	require.ErrorIs(t, err, want)
	if errors.Is(err, endpoint.ErrPeerClosed) {
		return nil
	}
	return err
}
