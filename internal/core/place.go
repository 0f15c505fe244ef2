package core

import (
	"github.com/tagwire/tagwire/internal/sys/race"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tl"
)

// This file lets a link read a long body straight into its destination. Other frames and calls
// may come between the reads of one body, so the frame is judged each time.

func (p *path) Place(h tl.Header, n int) []byte {
	sess, kind, offset := p.session, wire.KindOf(h), wire.Int(h.W1)
	if sess.fatal != nil || n > kind.MaxBody() || p.rail != nil && (!p.rail.open || kind != wire.Piece) {
		return nil
	}
	var room []byte
	switch kind {
	case wire.Piece:
		if into := sess.placing(h, n); into != nil && into.consume == nil {
			room, _ = into.buf.Bytes()
		}
	case wire.Put:
		if r := sess.placePut(h, n); r != nil {
			room = r.data
		}
	case wire.Data:
		if a, _ := sess.dataTarget(h, n); a != nil { // after an error the frame is delivered, and fails then
			room, _ = a.buf.Bytes()
		}
	}
	if room == nil {
		return nil
	}
	race.Sync()
	return room[offset:][:n]
}

func (p *path) Placed(h tl.Header, n int) {
	sess := p.session
	race.Sync()
	switch wire.KindOf(h) {
	case wire.Piece:
		if into := sess.placing(h, n); into != nil {
			sess.stored(into, h, n)
		}
	case wire.Put:
		if r := sess.placePut(h, n); r != nil {
			sess.putApplied(h, r)
		}
	case wire.Data:
		if a, _ := sess.dataTarget(h, n); a != nil {
			a.moved += n
		}
	}
}

// placing returns the receive that wants a piece which is being placed, or nil.
func (sess *Session) placing(h tl.Header, n int) *receive {
	if sess.fatal != nil {
		return nil
	}
	into, err := sess.pieceFor(h, n)
	if err != nil {
		sess.protocolError(h, err)
	}
	return into
}
