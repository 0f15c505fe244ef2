package core

import (
	"errors"
	"slices"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/rma"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tl"
)

// A peerRegion is a region of the peer that this side has opened, or is opening. Every
// [Remote] for its key shares it.
//
// It is reached in one of three ways: through a mapping, by the link's transfers, or by frames
// that the owner's worker serves. Frames also do whatever the other two cannot.
type peerRegion struct {
	session *Session
	key     rma.Key
	bounds  rma.Bounds
	remotes int // that are open, or being opened

	opened    bool  // the owner has accepted the key
	needsOpen bool  // an Open must be answered before the next access, to get keys or to renew them
	connected bool  // connect has been called since
	err       error // why it cannot be reached any more

	mapping *rma.Mapping
	unmap   []func()
	keys    [2][]byte // see [wire.Opening]
	// direct is set if some accesses do not go by frames, and so could overtake those that do.
	direct bool

	pending   int    // accesses
	transfers int    // accesses that the link is copying
	lastPut   uint64 // the sequence of its last Put frame
	lostPuts  bool   // the region or the session ended before some put had taken effect
}

// peerRegion returns the region for a key, which has yet to be opened if it is new.
func (sess *Session) peerRegion(key rma.Key) (*peerRegion, error) {
	all := &sess.accessing
	r := all.regions[key.Number]
	switch {
	case r == nil:
		r = &peerRegion{session: sess, key: key, needsOpen: true, bounds: rma.Bounds{Len: key.Len, Writable: key.Writable}}
		if all.regions == nil {
			all.regions = map[uint64]*peerRegion{}
		}
		all.regions[key.Number] = r
	case r.key != key:
		return nil, sess.errNoRegion()
	}
	return r, nil
}

func (sess *Session) errNoRegion() error { return sess.errorf("%w", endpoint.ErrNoRegion) }

// onOpened takes the answer to an Open.
func (r *peerRegion) onOpened(outcome wire.Outcome, value uint64, body []byte) error {
	if outcome == wire.NoRegion || r.err != nil {
		r.forget(r.session.errNoRegion())
		return nil //nolint:nilerr // the frame is legal, though the region has gone
	}
	opening, err := wire.ParseOpening(value, body)
	if err != nil {
		return err
	}
	if !r.opened { // an access reads this without the lock
		r.bounds.Misalignment = opening.Misalignment
	}
	r.opened, r.needsOpen, r.connected = true, false, false
	// The link may not be called now, so the keys are used when the next access is.
	r.keys = [2][]byte{slices.Clone(opening.Keys[0]), slices.Clone(opening.Keys[1])}
	return nil
}

// connect chooses how to reach a region that has been opened.
func (r *peerRegion) connect() {
	sess := r.session
	switch {
	case r.mapping != nil:
	case sess.peer == sess.worker.config.ID:
		if sh := sess.serving.open[r.key.Number]; sh != nil && sh.gate != nil {
			r.mapping = &rma.Mapping{Data: sh.region.data, Gate: sh.gate, Local: true, Wake: r.wakeOwner}
		}
	case sess.primary.Mapper != nil && len(r.keys[1]) > 0:
		if err := r.mapShared(sess.primary.Mapper); err != nil {
			sess.worker.config.Logger.Debug("a region cannot be mapped, so its owner serves it", "peer", sess.peer, "error", err)
		}
	}
	if sess.primary.Mapper != nil || sess.primary.Evictor == nil {
		r.keys = [2][]byte{}
	}
	r.connected = true
	r.direct = r.mapping != nil || len(r.keys[0]) > 0 || len(r.keys[1]) > 0
}

// mapShared maps the region and its gate.
func (r *peerRegion) mapShared(mapper tl.Mapper) error {
	var parts [2][]byte
	for i, key := range r.keys {
		data, unmap, err := mapper.Map(key)
		if err != nil {
			return err
		}
		parts[i], r.unmap = data, append(r.unmap, unmap)
	}
	data, gate := parts[0], rma.GateIn(parts[1])
	if gate == nil || rma.BoundsOf(data, r.key.Writable) != r.bounds {
		return errors.New("what was mapped is not the region and its gate")
	}
	r.mapping = &rma.Mapping{Data: data, Gate: gate, Wake: r.wakeOwner}
	return nil
}

// wakeOwner takes the lock itself.
func (r *peerRegion) wakeOwner() {
	sess := r.session
	sess.worker.Lock()
	defer sess.worker.Unlock()
	sess.tell(wire.Header(wire.Wake, r.key.Number, 0, 0), nil)
	sess.process()
	if sess.work {
		sess.worker.HandOff()
	}
}

func (sess *Session) onRevoked(h tl.Header) {
	if r := sess.accessing.regions[wire.Transfer(h)]; r != nil {
		r.lostPuts = r.lastPut > h.W1
		r.lastPut = 0
		r.forget(sess.errNoRegion())
		sess.schedule()
	}
}

// forget makes later accesses fail with err, and drops the mapping.
func (r *peerRegion) forget(err error) {
	if release := r.invalidate(err); release != nil {
		r.session.worker.background.run(release, nil)
	}
}

// invalidate is forget for a caller that runs the part which may wait, if there is one.
func (r *peerRegion) invalidate(err error) (release func()) {
	if r.err != nil {
		return nil
	}
	r.err = err
	delete(r.session.accessing.regions, r.key.Number)
	mapping, unmaps := r.mapping, r.unmap
	if mapping == nil && unmaps == nil {
		return nil
	}
	return func() {
		if mapping != nil {
			mapping.Close()
		}
		for _, unmap := range unmaps {
			unmap()
		}
	}
}

// unconfirmed reports whether the owner has yet to confirm a Put frame.
func (r *peerRegion) unconfirmed() bool { return r.lastPut > r.session.accessing.confirmed }

// flushResult returns the result of a flush for which no more answers will come.
func (r *peerRegion) flushResult() error {
	if r.lostPuts || r.unconfirmed() {
		return r.err
	}
	return nil
}
