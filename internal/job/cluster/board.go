package cluster

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

// A board is where rank 0 leaves the ID of its root for the other ranks.
type board interface {
	post(ctx context.Context, id string) error
	// read returns what was posted last, which may be from an earlier run. If
	// there is nothing yet, its error wraps [bootstrap.ErrAbsent].
	read(ctx context.Context) (id string, err error)
}

// A closingBoard is one from which rank 0 must remove what it has posted.
type closingBoard interface {
	board
	close()
}

// everywhere and loopback are what the root of a job listens on.
const everywhere, loopback = "", "127.0.0.1:0"

// meetAtPublic holds a meeting by way of a board that others can read, or whose traffic they can record.
func (v visit) meetAtPublic(ctx context.Context, b board) ([][]byte, error) {
	return v.withSecret(func(source secretSource) ([][]byte, error) { return v.meetAt(ctx, b, source) })
}

// meetAt holds a meeting by way of a board. The root's key is made of a random one,
// which is posted, and the secret, which is not. The secret may be empty only if the
// board is private to the user.
func (v visit) meetAt(ctx context.Context, b board, source secretSource) ([][]byte, error) {
	find := func(ctx context.Context) (bootstrap.Lead, error) { return v.lead(ctx, b, source) }
	if v.Rank != 0 {
		return bootstrap.Seek(ctx, v.entry, v.log, find)
	}
	listen := everywhere
	if v.OneHost {
		listen = loopback
	}
	posted := handshake.RandomKey()
	secret, err := source.create(ctx, string(posted[:]))
	if err != nil {
		return nil, err
	}
	opts := []bootstrap.RootOption{bootstrap.WithID(rootID(posted))}
	_, shared := b.(*fileBoard) // two jobs may have been given one path
	if shared {
		opts = append(opts, bootstrap.Shared())
	}
	root, err := bootstrap.NewRootOn(ctx, v.entry.Network, listen, rootKey(posted, secret), v.log, opts...)
	if err != nil {
		return nil, err
	}
	if err := b.post(ctx, bootstrap.FormatID(bootstrap.Ticket{Key: posted, Where: root.Ticket().Where}.Pack())); err != nil {
		root.Close()
		return nil, err
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	if shared {
		watching.Go(func() { root.Watch(ctx, v.entry, find) })
	}
	return v.joinOwn(ctx, root)
}

func (v visit) lead(ctx context.Context, b board, source secretSource) (bootstrap.Lead, error) {
	t, err := readTicket(ctx, b)
	if err != nil {
		return bootstrap.Lead{}, err
	}
	if v.OneHost && outOfReach(t) {
		return bootstrap.Lead{}, errOtherNamespace
	}
	secret, err := source.read(ctx, string(t.Key[:]))
	lead := t.Lead()
	lead.Key, lead.ID = rootKey(t.Key, secret), rootID(t.Key)
	return lead, err
}

func rootKey(posted handshake.Key, secret []byte) handshake.Key {
	return handshake.DeriveKey(slices.Concat(posted[:], secret))
}

// rootID returns the ID of the root that has posted a key. It is never 0. It does not
// depend on the user's secret, so a rank with the wrong one can still recognise its root.
func rootID(posted handshake.Key) uint64 {
	digest := handshake.DeriveKey(append(posted[:], "root id"...))
	return binary.LittleEndian.Uint64(digest[:]) | 1
}

func readTicket(ctx context.Context, b board) (t bootstrap.Ticket, err error) {
	text, err := b.read(ctx)
	if err != nil {
		return t, err
	}
	id, err := bootstrap.ParseID(text)
	if err == nil {
		t, err = bootstrap.Unpack(id)
	}
	if err != nil {
		return t, fmt.Errorf("reading what rank 0 has posted: %w", err)
	}
	return t, nil
}

var errOtherNamespace = errors.New("the launcher has put all ranks on one host, so they use loopback, but this rank is in another network namespace than rank 0: set " + rootAdvice)

// outOfReach reports whether a root is known to listen only on the loopback interface of another network namespace.
func outOfReach(t bootstrap.Ticket) bool {
	here := tcpnet.LocalRealm()
	return t.Lead().Loopback && here != 0 && t.Where.Realm != 0 && t.Where.Realm != here
}
