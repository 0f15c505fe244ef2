package rdma

import (
	"errors"
	"log/slog"
	"slices"
	"sync"

	"github.com/tagwire/tagwire/internal/arena"
	"github.com/tagwire/tagwire/internal/rdmadev"
	"github.com/tagwire/tagwire/internal/verbs"
)

// A device is one port of an adapter, with what a lane's links share there.
type device struct {
	*verbs.Device
	logger       *slog.Logger
	port         uint8
	gids         []rdmadev.GID
	trafficClass uint8
	address      address
	stopWatching func()

	pools struct {
		sync.Mutex
		all []*pool
	}
	// resident holds mem.Alloc memory that has been used here, by its first byte,
	// until it is freed. No peer can use these registrations.
	resident struct {
		sync.Mutex
		mrs  map[*byte]verbs.MR
		room uint64 // in bytes
	}
}

func openDevice(port rdmadev.Port, trafficClass uint8, logger *slog.Logger) (*device, error) {
	opened, err := verbs.Open(port.Device)
	if err != nil {
		return nil, err
	}
	d := &device{Device: opened, logger: logger, port: port.Number, gids: port.GIDs[:min(len(port.GIDs), maxGIDs)], trafficClass: trafficClass}
	limits, limitsErr := d.Query()
	state, stateErr := d.QueryPort(d.port)
	if err := errors.Join(limitsErr, stateErr); err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	d.address = describe(d.gids, limits, state)
	if limit := lockLimit(); limit >= ampleLocked {
		d.resident.room = limit / (2 * maxPaths) // each device counts a page again
	}
	d.resident.mrs = make(map[*byte]verbs.MR)
	d.stopWatching = arena.Watch(d.forget)
	return d, nil
}

// joinPool takes a seat in a pool, which it makes if all are full.
func (d *device) joinPool() (*pool, error) {
	d.pools.Lock()
	defer d.pools.Unlock()
	if i := slices.IndexFunc(d.pools.all, (*pool).join); i >= 0 {
		return d.pools.all[i], nil
	}
	p, err := newPool(d)
	if err != nil {
		return nil, err
	}
	p.join()
	d.pools.all = append(d.pools.all, p)
	return p, nil
}

func (d *device) leavePool(p *pool, window int) error {
	d.pools.Lock()
	defer d.pools.Unlock()
	if !p.leave(window) {
		return nil
	}
	d.pools.all = slices.DeleteFunc(d.pools.all, func(other *pool) bool { return other == p })
	return p.close()
}

// residentKey returns the local key for b, if that is mem.Alloc memory whose whole
// allocation is registered or can be.
func (d *device) residentKey(b []byte) (uint32, bool) {
	d.resident.Lock()
	defer d.resident.Unlock()
	pages, ok := arena.Pages(b)
	if !ok {
		return 0, false
	}
	mr, ok := d.resident.mrs[&pages[0]]
	if !ok {
		if uint64(len(pages)) > d.resident.room {
			return 0, false
		}
		var err error
		if mr, err = d.Register(pages, verbs.LocalWrite); err != nil {
			return 0, false
		}
		d.resident.mrs[&pages[0]] = mr
		d.resident.room -= uint64(len(pages))
	}
	return mr.LKey, true
}

// forget drops an allocation that is being freed.
func (d *device) forget(pages []byte) {
	d.resident.Lock()
	defer d.resident.Unlock()
	mr, ok := d.resident.mrs[&pages[0]]
	if !ok {
		return
	}
	delete(d.resident.mrs, &pages[0])
	d.resident.room += uint64(len(pages))
	if err := mr.Close(); err != nil {
		d.logger.Warn("freed memory stays registered", "device", d.Name, "error", err)
	}
}

func (d *device) close() (err error) {
	d.stopWatching()
	for _, mr := range d.resident.mrs {
		err = errors.Join(err, mr.Close())
	}
	return errors.Join(err, d.Close())
}
