package core

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

const (
	// slabSize holds any eager message, and is long enough to keep a bus busy.
	slabSize = 2 * tl.MaxCopy
	// maxSlabs bounds the slabs in use in each direction. A download that has none
	// gets one all the same, so that peers which take nothing in hold up no other.
	maxSlabs = 16

	freePatience = time.Second
)

// A stager moves bytes between devices and the host, for all of a worker's connections.
type stager struct {
	marks
	queues map[queueKey]device.Queue

	// Slabs are freed only at the end, since a driver waits for every stream to do it.
	spare     spares[slab]
	downloads int           // slabs
	uploads   []*slab       // oldest first
	landing   list[receive] // see inbound
}

// A queueKey gives each direction its own queue, so that they overlap.
type queueKey struct {
	device device.Device
	upload bool
}

// A slab is pinned host memory. While in use it stands for len(bytes) of a message.
type slab struct {
	from    device.Device // that allocated it
	bytes   []byte
	offset  int
	copying *device.Watch // nil unless a device is at work on it
	err     error         // of its download
	into    *inbound      // the receive that it is to be uploaded for
}

// hasDeviceBytes reports whether buf is on a device and not empty.
func hasDeviceBytes(buf mem.Buffer) bool { return buf.OnDevice() && buf.Len() > 0 }

// staging returns the worker's stager, which is made on first use.
func (h *Worker) staging() *stager {
	if h.stager == nil {
		h.stager = &stager{queues: map[queueKey]device.Queue{}}
		h.stager.start(h.Engine)
	}
	return h.stager
}

// take returns an empty slab.
func (st *stager) take(d device.Device, offset int) (*slab, error) {
	s := st.spare.get()
	if s == nil {
		bytes, err := d.AllocPinned(slabSize)
		if err != nil {
			return nil, fmt.Errorf("allocating pinned host memory: %w", err)
		}
		s = &slab{from: d, bytes: bytes}
	}
	*s = slab{from: s.from, bytes: s.bytes[:0], offset: offset}
	return s, nil
}

// copy starts to copy between a slab and its part of span. After an error the device
// is not at work on either.
func (st *stager) copy(s *slab, span device.Span, upload bool, done func(err error)) (err error) {
	key := queueKey{span.Device(), upload}
	q := st.queues[key]
	if q == nil {
		if q, err = key.device.NewQueue(); err != nil {
			return err
		}
		st.queues[key] = q
	}
	if part := span.Part(s.offset, len(s.bytes)); upload {
		err = q.Upload(part, s.bytes)
	} else {
		err = q.Download(s.bytes, part)
	}
	if err != nil {
		return err
	}
	s.copying, err = st.watcher().WatchQueue(q, done)
	if err != nil { // closing is now the only way to see the copy end
		delete(st.queues, key)
		return errors.Join(err, q.Close())
	}
	return nil
}

// stop ends the receives that are left once every connection has ended.
func (st *stager) stop() {
	for len(st.uploads) > 0 {
		st.finishUpload(st.uploads[0])
	}
	for !st.landing.empty() {
		st.landing.first().device.abandon(ErrWorkerClosed)
	}
	st.engine.Remove(&st.entry)
}

// free follows stop, without the lock. A driver frees pinned memory only once every
// stream is idle, so after freePatience the rest is left to happen in the background.
func (st *stager) free(logger *slog.Logger) {
	freed := make(chan struct{})
	go func() {
		defer close(freed)
		var err error
		for _, q := range st.queues {
			err = errors.Join(err, q.Close())
		}
		for _, s := range st.spare {
			err = errors.Join(err, s.from.FreePinned(s.bytes[:slabSize]))
		}
		if err != nil {
			logger.Warn("staging memory not released", "error", err)
		}
	}()
	select {
	case <-freed:
	case <-time.After(freePatience):
		logger.Warn("staging memory will be released when the work on the device's streams has finished")
	}
}
