package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tagwire/tagwire/internal/bootstrap"
	"github.com/tagwire/tagwire/internal/handshake"
	"github.com/tagwire/tagwire/internal/tcpnet"
)

// A board is where rank 0 leaves the ID of its root for the other ranks.
type board interface {
	post(ctx context.Context, id string) error
	// read returns what was posted last, which may be from an earlier run. If
	// there is nothing yet, its error wraps [bootstrap.ErrAbsent].
	read(ctx context.Context) (id string, err error)
}

// everywhere and loopback are what the root of a job listens on.
const everywhere, loopback = "", "127.0.0.1:0"

// meetAt holds a meeting by way of a board.
func (v visit) meetAt(ctx context.Context, b board) (Meeting, error) {
	if v.Rank != 0 {
		cards, err := bootstrap.Seek(ctx, v.entry, v.log, func(ctx context.Context) (bootstrap.Lead, error) { return v.lead(ctx, b) })
		return Meeting{Cards: cards}, err
	}
	listen := everywhere
	if v.OneHost {
		listen = loopback
	}
	posted := handshake.RandomKey()
	root, err := bootstrap.NewRootOn(ctx, v.entry.Network, listen, v.key(posted), v.log)
	if err != nil {
		return Meeting{}, err
	}
	if err := b.post(ctx, bootstrap.FormatID(bootstrap.Ticket{Key: posted, Where: root.Ticket().Where}.Pack())); err != nil {
		root.Close()
		return Meeting{}, err
	}
	cards, err := root.Join(ctx, v.entry)
	return Meeting{Cards: cards}, err
}

func (v visit) lead(ctx context.Context, b board) (bootstrap.Lead, error) {
	text, err := b.read(ctx)
	if err != nil {
		return bootstrap.Lead{}, err
	}
	var t bootstrap.Ticket
	id, err := bootstrap.ParseID(text)
	if err == nil {
		t, err = bootstrap.Unpack(id)
	}
	if err != nil {
		return bootstrap.Lead{}, fmt.Errorf("reading what rank 0 has posted: %w", err)
	}
	if v.OneHost && outOfReach(t) {
		return bootstrap.Lead{}, errOtherNamespace
	}
	t.Key = v.key(t.Key)
	return t.Lead(), nil
}

var errOtherNamespace = errors.New("the launcher has put all ranks on one host, so they use loopback, but this rank is in another network namespace than rank 0: set " + rootAdvice)

// outOfReach reports whether a root is known to listen only on the loopback interface of another network namespace.
func outOfReach(t bootstrap.Ticket) bool {
	here := tcpnet.LocalRealm()
	return t.Lead().Loopback && here != 0 && t.Where.Realm != 0 && t.Where.Realm != here
}

// key returns the root's key. The user's secret is never on a board, so with one
// it is not enough to read the board.
func (v visit) key(posted handshake.Key) handshake.Key {
	return handshake.DeriveKey(slices.Concat(posted[:], v.secret))
}
