package forward

import (
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/device/cuda/nvml"
	"github.com/tagwire/tagwire/internal/device/cuda/route"
	"github.com/tagwire/tagwire/tl"
)

// retryDelay is how long a middle GPU is not used after it has failed.
const retryDelay = 10 * time.Second

// An Engine forwards the messages that one worker receives. It and its transfers are
// safe from any goroutine.
type Engine struct {
	on      bool
	logger  *slog.Logger
	freeing sync.WaitGroup

	making sync.Mutex // held while a relay is made, so that no GPU gets two

	mu      sync.Mutex // also guards every Transfer; Start does not hold it over a driver call
	relays  map[device.UUID]*relay
	retryAt map[device.UUID]time.Time // when a failed GPU may be used again
	waiting map[*Transfer]func()      // to wake when a slot comes back
}

// New returns an engine, which forwards nothing unless config asks for that. It does not
// call the driver.
func New(config tl.Config) *Engine {
	return &Engine{
		on: config.NVLinkForwarding, logger: config.Logger,
		relays: map[device.UUID]*relay{}, retryAt: map[device.UUID]time.Time{}, waiting: map[*Transfer]func(){},
	}
}

// A Source returns the sender's bytes in a form that the queues of a middle GPU can copy.
// They must stay so until the transfer has ended.
type Source func(middle device.Device) (device.Span, error)

// MayForward reports whether Start is worth calling for dst.
func (e *Engine) MayForward(dst device.Span) bool { return e.on && dst.Len() >= route.MinSize }

// Start prepares to fill dst from the sender's memory on the GPU called from, and may wait for
// the driver. It calls source before it returns, once for each path. It returns nil if the message
// is to take the ordinary path. Otherwise the first Poll begins to copy: poll the transfer from
// then until it ends, or close it.
func (e *Engine) Start(dst device.Span, from device.UUID, source Source) *Transfer {
	if !e.MayForward(dst) {
		return nil
	}
	topology, err := nvml.Topology()
	sender, receiver := topology.Find(from), topology.Find(dst.Device().UUID())
	if sender < 0 || receiver < 0 || visible(from) == nil {
		e.logger.Debug("cuda: not forwarding, since an end is hidden or unknown to NVML", "from", from, "error", err)
		return nil
	}
	usable := func(gpu int) bool {
		uuid := topology[gpu].UUID
		e.mu.Lock()
		defer e.mu.Unlock()
		return visible(uuid) != nil && time.Now().After(e.retryAt[uuid])
	}

	for range topology { // Each failed attempt retires a GPU.
		plan, ok := topology.Plan(sender, receiver, dst.Len(), usable)
		if !ok || !shared(dst) {
			break
		}
		t, ok := e.prepare(topology, plan, dst)
		if !ok {
			continue
		}
		err := t.open(source)
		if err == nil {
			return t
		}
		if !e.retireLost() {
			e.logger.Debug("cuda: not forwarding, since the source cannot be mapped", "from", from, "error", err)
			break
		}
	}
	return nil
}

// prepare makes the relays of a plan and connects them. If it cannot, it retires the GPU at
// fault.
func (e *Engine) prepare(topology route.Topology, plan route.Plan, dst device.Span) (*Transfer, bool) {
	t := &Transfer{engine: e, piece: plan.Piece, route: tl.Route{Way: "forwarded"}}
	offset := 0
	for _, path := range plan.Paths {
		l := &leg{start: offset, dst: dst.Part(offset, path.Bytes)}
		offset += path.Bytes
		middle := path.Middle()
		for i, gpu := range middle {
			r, err := e.relayOn(topology[gpu].UUID)
			if err == nil && i > 0 {
				err = connect(r.device, l.relays[i-1].device)
			}
			if err == nil && i == len(middle)-1 {
				err = connect(r.device, dst.Device())
			}
			if err != nil {
				e.mu.Lock()
				e.retire(topology[gpu].UUID, err)
				e.mu.Unlock()
				return nil, false
			}
			l.relays = append(l.relays, r)
		}
		names := make([]string, len(path.GPUs))
		for i, gpu := range path.GPUs {
			names[i] = topology[gpu].UUID.String()
		}
		t.legs, t.route.Paths = append(t.legs, l), append(t.route.Paths, names)
	}
	return t, true
}

func (e *Engine) relayOn(uuid device.UUID) (*relay, error) {
	if r := e.findRelay(uuid); r != nil {
		return r, nil
	}
	e.making.Lock()
	defer e.making.Unlock()
	if r := e.findRelay(uuid); r != nil {
		return r, nil
	}
	r, err := newRelay(visible(uuid))
	if err == nil {
		e.mu.Lock()
		e.relays[uuid] = r
		e.mu.Unlock()
	}
	return r, err
}

func (e *Engine) findRelay(uuid device.UUID) *relay {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.relays[uuid]
}

// retire stops the use of a middle GPU for a while, and gives up its relay.
func (e *Engine) retire(uuid device.UUID, cause error) {
	e.logger.Warn("cuda: cannot forward through a GPU", "gpu", uuid, "error", cause, "retry_after", retryDelay)
	e.retryAt[uuid] = time.Now().Add(retryDelay)
	if r := e.relays[uuid]; r != nil {
		delete(e.relays, uuid)
		r.retired = true
		e.relayChanged(r)
	}
}

// retireLost retires the middle GPUs that no longer work, and reports whether there were any.
// Other failures retire none, so that one bad sender does not cost all senders their paths.
func (e *Engine) retireLost() (found bool) {
	e.mu.Lock()
	relays := maps.Clone(e.relays)
	e.mu.Unlock()
	for _, r := range relays {
		queue, err := r.device.NewQueue()
		if err == nil {
			err = queue.Close()
		}
		if err != nil {
			e.mu.Lock()
			e.retireRelay(r, err)
			e.mu.Unlock()
			found = true
		}
	}
	return found
}

// retireRelay retires the GPU of r, unless r is retired already.
func (e *Engine) retireRelay(r *relay, cause error) {
	if !r.retired {
		e.retire(r.device.UUID(), cause)
	}
}

// relayChanged is called when a slot returns to r or r is retired. It frees a retired relay
// whose slots are all back, and wakes the waiting transfers.
func (e *Engine) relayChanged(r *relay) {
	if r.retired && len(r.idle) == slots {
		// Freeing waits for all work in the GPU's context, which may be a user's.
		e.freeing.Go(func() {
			if err := r.close(); err != nil {
				e.logger.Debug("cuda: staging buffers were not freed", "gpu", r.device.UUID(), "error", err)
			}
		})
	}
	for _, wake := range e.waiting {
		wake()
	}
	clear(e.waiting)
}

// Close frees the staging buffers, which may wait for users' work on the middle GPUs.
// Every transfer must have ended or been closed.
func (e *Engine) Close() {
	e.mu.Lock()
	for _, r := range e.relays {
		r.retired = true
		e.relayChanged(r)
	}
	clear(e.relays)
	e.mu.Unlock()
	e.freeing.Wait()
}
