package worker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/core"
	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
	"github.com/tagwire/tagwire/rndv"
	"github.com/tagwire/tagwire/tagmatch"
)

// A Worker sends and receives tagged messages. It must be closed.
type Worker struct {
	core    *core.Worker
	config  *config // pointers, so that printing a Worker shows no secret
	info    *addressInfo
	address Address
	lanes   *laneSet

	// This lock also guards lanes.tcp and each lane's wide instance, once New has returned.
	listeners struct {
		sync.Mutex
		servers  []*handshake.Server
		narrowed bool
	}

	// The core's lock guards these.
	dials    map[*core.Session]*dial
	claims   map[tagmatch.PeerID]chan struct{} // closed on release
	arrivals arrivals

	// life ends when Close has stopped waiting for peers.
	life    context.Context
	endLife context.CancelFunc
	dialing sync.WaitGroup

	closing  chan struct{} // closed when Close begins
	closed   chan struct{} // and when it has finished
	closeErr error
}

var protocols = map[string]rndv.Protocol{"pieces": rndv.Pieces, "read": rndv.ByRead, "write": rndv.ByWrite}

// New makes a worker and starts its listeners.
func New(opts ...Option) (*Worker, error) {
	w, err := newWorker(opts)
	if err != nil {
		return nil, fmt.Errorf("making a worker: %w", tcpnet.NameLimit(err))
	}
	return w, nil
}

func newWorker(opts []Option) (*Worker, error) {
	c, err := configure(opts)
	if err != nil {
		return nil, err
	}
	w := &Worker{
		config:   &c,
		info:     &addressInfo{id: newPeerID(), key: c.key},
		dials:    map[*core.Session]*dial{},
		claims:   map[tagmatch.PeerID]chan struct{}{},
		arrivals: arrivals{added: make(chan struct{}, 1)},
		closing:  make(chan struct{}),
		closed:   make(chan struct{}),
	}
	if err := w.openAndStart(); err != nil {
		c.logs.flush(context.Background())
		return nil, err
	}
	return w, nil
}

func (w *Worker) openAndStart() (err error) {
	w.lanes, err = openLanes(*w.config)
	if err != nil {
		return err
	}
	if err := w.start(); err != nil {
		return errors.Join(err, w.lanes.close())
	}
	return nil
}

func (w *Worker) start() error {
	w.lanes.describe(w.info)
	data, err := w.info.marshal()
	if err != nil {
		return err
	}
	if err := w.address.UnmarshalBinary(data); err != nil {
		return err
	}
	config := core.Config{
		ID:              w.info.id,
		EagerLimit:      w.config.EagerLimit,
		PieceSize:       w.config.PieceSize,
		Protocol:        protocols[w.config.Rendezvous],
		UnexpectedLimit: w.config.UnexpectedLimit,
		Liveness:        w.config.Liveness,
		Spin:            w.config.Spin,
		MaxHandlers:     w.config.maxHandlers,
		Logger:          w.config.logger,
		Secret:          w.config.Secret,
		NoRejoin:        w.config.noRejoin,
	}
	if l := w.lanes.forDevices(); l != nil {
		config.DeviceLane, config.DeviceLaneName = l.device, l.name
	}
	w.core, err = core.NewWorker(config)
	if err != nil {
		return err
	}
	w.life, w.endLife = context.WithCancel(context.Background())
	w.listen()
	return nil
}

// Address returns what another worker needs to connect to this one.
func (w *Worker) Address() Address { return w.address }

// ListenAddr returns the address of the worker's TCP listener, or nil if it has
// none. It tells which port was chosen for a [WithListen] with port 0.
func (w *Worker) ListenAddr() net.Addr {
	w.listeners.Lock()
	defer w.listeners.Unlock()
	if w.lanes.tcp == nil {
		return nil
	}
	return w.lanes.tcp.Addr()
}

// Endpoint returns the endpoint to a peer, if there is one. Use it to answer
// the source of a message.
func (w *Worker) Endpoint(peer tagmatch.PeerID) (*endpoint.Endpoint, bool) {
	w.core.Lock()
	defer w.core.Unlock()
	c := w.core.Session(peer)
	if d := w.dials[c]; c == nil || c.Lane() == "" && (d == nil || !d.opened) {
		return nil, false
	}
	return c.Endpoint(), true
}

// Endpoints returns the endpoints that have not ended, in no order.
func (w *Worker) Endpoints() []*endpoint.Endpoint {
	w.core.Lock()
	defer w.core.Unlock()
	var endpoints []*endpoint.Endpoint
	for _, c := range w.core.Sessions() {
		endpoints = append(endpoints, c.Endpoint())
	}
	return endpoints
}

// HasStalled reports whether this process has ever been held up for the whole liveness limit,
// so that its peers may have given it up for dead.
func (w *Worker) HasStalled() bool {
	w.core.Lock()
	defer w.core.Unlock()
	return w.core.HasStalled()
}
