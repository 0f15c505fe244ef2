package bootstrap

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

// fanout is how many ranks the root, or a rank, keeps connected below it.
const fanout = 16

// A parent is a rank that has offered to relay between the root and other ranks.
type parent struct {
	rank  int
	where tcpnet.Location
}

func (p parent) encode() ([]byte, error) { return p.where.AppendBinary(encodeRank(p.rank)) }

func decodeParent(b []byte) (p parent, err error) {
	d := decoder{rest: b}
	p.rank = int(d.uint32())
	if d.err != nil {
		return p, d.err
	}
	p.where, _, err = tcpnet.ParseLocation(d.rest)
	return p, err
}

func encodeRank(rank int) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(rank)) }

// A tree assigns parents to ranks in the order in which they register, level by level. A
// rank's parent has therefore always registered before it.
type tree struct {
	parents []parent // all who have offered
	moved   int      // ranks that have been sent to one
}

// place returns the parent of a rank that has offered to be one itself, or false
// if it stays with the root.
func (t *tree) place(offer parent) (parent, bool) {
	t.parents = append(t.parents, offer)
	if len(t.parents) <= fanout {
		return parent{}, false
	}
	t.moved++
	return t.parents[(t.moved-1)/fanout], true
}

// A report is what a rank has said or done, on its way up to the root.
type report struct {
	rank int
	kind kind   // kindConfirm, kindGiveUp, or kindFailure if the rank is lost
	how  string // for kindFailure: completes a sentence about the rank
}

// readReport waits for the next report from a rank or its descendants. last is true if the
// rank itself is lost.
func readReport(ch *channel, rank int) (r report, last bool) {
	k, message, err := ch.receive()
	switch {
	case err != nil:
		return loss(rank, err), true
	case k == kindConfirm, k == kindGiveUp:
		return report{rank: rank, kind: k}, false
	case k == kindReport:
		if r, err := decodeReport(message); err == nil {
			return r, false
		}
	}
	return loss(rank, errMalformed), true
}

// loss reports the error that has ended the connection to a rank.
func loss(rank int, err error) report {
	r := report{rank: rank, kind: kindFailure}
	switch {
	case tcpnet.Cut(err):
		r.how = "exited or lost its connection after it had registered"
	case errors.Is(err, errMalformed):
		r.how = "sent a message out of turn"
	default:
		r.how = fmt.Sprintf("lost its connection after it had registered: %.500v", err)
	}
	return r
}

func (r report) encode() []byte { return appendString(append(encodeRank(r.rank), byte(r.kind)), r.how) }

func decodeReport(b []byte) (report, error) {
	d := decoder{rest: b}
	rank, k, how := d.uint32(), d.take(1), d.bytes()
	if d.err != nil || rank >= MaxSize {
		return report{}, errMalformed
	}
	switch r := (report{int(rank), kind(k[0]), string(how)}); r.kind {
	case kindConfirm, kindGiveUp, kindFailure:
		return r, nil
	}
	return report{}, errMalformed
}
