package cluster

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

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
	find := func(ctx context.Context) (bootstrap.Lead, error) { return v.lead(ctx, b) }
	if v.Rank != 0 {
		cards, err := bootstrap.Seek(ctx, v.entry, v.log, find)
		return Meeting{Cards: cards}, err
	}
	listen := everywhere
	if v.OneHost {
		listen = loopback
	}
	posted := handshake.RandomKey()
	opts := []bootstrap.RootOption{bootstrap.WithID(rootID(posted))}
	_, shared := b.(*fileBoard) // two jobs may have been given one path
	if shared {
		opts = append(opts, bootstrap.Shared())
	}
	root, err := bootstrap.NewRootOn(ctx, v.entry.Network, listen, v.key(posted), v.log, opts...)
	if err != nil {
		return Meeting{}, err
	}
	if err := b.post(ctx, bootstrap.FormatID(bootstrap.Ticket{Key: posted, Where: root.Ticket().Where}.Pack())); err != nil {
		root.Close()
		return Meeting{}, err
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	if shared {
		watching.Go(func() { root.Watch(ctx, v.entry, find) })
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
	lead := t.Lead()
	lead.Key, lead.ID = v.key(t.Key), rootID(t.Key)
	return lead, nil
}

// rootID returns the ID of the root that has posted a key. It is never 0. It does not
// depend on the user's secret, so a rank with the wrong one can still recognise its root.
func rootID(posted handshake.Key) uint64 {
	digest := handshake.DeriveKey(append(posted[:], "root id"...))
	return binary.LittleEndian.Uint64(digest[:]) | 1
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
