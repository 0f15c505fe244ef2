package bootstrap

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

const (
	// grace bounds the final messages between a rank and the root.
	grace = 2 * time.Second
	// defaultLinger is how long the root of a failed job waits for late ranks, which would
	// otherwise learn only that it is gone.
	defaultLinger = 5 * time.Second
)

// A Root is where the ranks of one job meet.
type Root struct {
	info     RootInfo
	id       uint64
	server   *handshake.Server
	serving  event // server is set
	log      *slog.Logger
	job      *job
	launched atomic.Bool // a launcher reports exits, so the wait for late ranks needs no time limit
	cancel   context.CancelFunc
	done     chan struct{}
}

// A RootOption changes a root before it starts.
type RootOption func(*Root)

// WithID puts an ID in the root's hello. Ranks that have the ID in their [Target] can tell
// their root refusing their key from another program that has taken its port.
func WithID(id uint64) RootOption { return func(r *Root) { r.id = id } }

// NewRoot starts a root that listens as [tcpnet.Network.Listen] does. A nil log discards.
//
// The root stops by itself, and frees all that it holds, when the job has
// started or ctx ends. If the job fails, it stops once every rank has been told
// or has exited, or else after five seconds. That time limit is off once
// [Root.Exited] has been called.
func NewRoot(ctx context.Context, listen string, key handshake.Key, log *slog.Logger) (*Root, error) {
	return NewRootOn(ctx, tcpnet.Network{}, listen, key, log)
}

// NewRootOn is [NewRoot] under the user's settings for the network.
func NewRootOn(ctx context.Context, n tcpnet.Network, listen string, key handshake.Key, log *slog.Logger, opts ...RootOption) (*Root, error) {
	return newRoot(ctx, n, listen, key, log, defaultLinger, opts...)
}

func newRoot(ctx context.Context, n tcpnet.Network, listen string, key handshake.Key, log *slog.Logger, linger time.Duration, opts ...RootOption) (*Root, error) {
	if ctx.Err() != nil {
		return nil, fmt.Errorf("starting the job's root: %w", fault.Ended(ctx))
	}
	l, err := n.Listen(listen)
	if err != nil {
		return nil, fmt.Errorf("starting the job's root: %w", err)
	}
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	ctx, cancel := context.WithCancel(ctx)
	r := &Root{
		info:    RootInfo{Key: key, Where: tcpnet.Locate(l)},
		log:     log,
		job:     newJob(tcpnet.DescriptorLimit()),
		serving: make(event),
		cancel:  cancel,
		done:    make(chan struct{}),
	}
	for _, apply := range opts {
		apply(r)
	}
	r.server = handshake.Serve(l, key, hello(r.id), log, r.serve)
	r.serving.fire()
	go func() {
		defer close(r.done)
		defer cancel()
		defer r.server.Close()
		r.wait(ctx, linger)
	}()
	return r, nil
}

// Info returns what a rank needs to join.
func (r *Root) Info() RootInfo { return r.info }

// RefusedSecret reports whether the root has turned away a connection for its secret.
func (r *Root) RefusedSecret() bool { return r.server.RefusedSecret() }

// Exited is how a launcher reports that a rank has ended; why is a phrase such as "exit status
// 1". If the job has not started it fails at once, both for the waiting ranks and for those
// that come later.
func (r *Root) Exited(rank int, why string) {
	r.launched.Store(true)
	how := "exited before all ranks had joined"
	if why != "" {
		how += ": " + why
	}
	r.job.lose(rank, how)
}

// Close stops the root and waits until it is done. Waiting ranks are told which ranks are
// missing.
func (r *Root) Close() {
	r.cancel()
	<-r.done
}

// giveUp records that who, a rank or the root, will wait no longer.
func (r *Root) giveUp(who string) {
	<-r.serving
	r.job.giveUp(who, r.server.Refusals())
}

// wait returns when the job is settled and no more ranks are expected.
func (r *Root) wait(ctx context.Context, linger time.Duration) {
	select {
	case <-r.job.settled:
	case <-ctx.Done():
		r.giveUp("its root")
	}
	if r.job.failure == nil {
		return
	}
	r.log.Debug("the job failed to start", "reason", r.job.failure.reason)
	timeout := time.After(linger)
	for {
		select {
		case <-timeout:
			if r.launched.Load() {
				continue
			}
		case <-r.job.allSeen:
		case <-ctx.Done():
		}
		return
	}
}
