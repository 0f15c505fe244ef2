package peer

import (
	"github.com/tagwire/tagwire/internal/race"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/rndv"
	"github.com/tagwire/tagwire/tl"
)

// A lender is a link that can send a body without copying it. Package rndv says how a
// send stays safe to cancel.
type lender interface {
	// Lends reports whether a body of n bytes is worth lending.
	Lends(n int) bool
	// Lend is Send, except that body may be read until the peer has the frame, even
	// after Close. It does no harm to free or reuse its memory before then.
	Lend(h tl.Header, body []byte) bool
}

// loan returns the step that lends a piece, if that is possible and worth while.
func (c *Conn) loan(s *send, piece rndv.Step) (rndv.Step, bool) {
	if _, contiguous := s.buf.Bytes(); !contiguous || c.lender == nil || c.bulk.path != nil {
		return rndv.Step{}, false
	}
	// The wait for the Release pays only if there is more to send meanwhile.
	if c.out.announced.Len() == 1 && piece.Len == s.buf.Len() {
		return rndv.Step{}, false
	}
	loan := s.machine.Loan(piece)
	return loan, loan.Len > 0 && c.lender.Lends(loan.Len)
}

// lend offers a loan to the link. The outcome is zero if it was taken.
func (c *Conn) lend(s *send, loan rndv.Step) outcome {
	race.Sync()
	h := wire.Header(wire.Piece, s.number, uint64(loan.Offset), wire.Lent)
	if !c.lender.Lend(h, s.bytes(loan.Offset, loan.Len)) {
		return refused
	}
	c.accepted()
	return 0
}
