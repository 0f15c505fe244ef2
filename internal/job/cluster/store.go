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

// A store is where rank 0 posts the ID of its root for the other ranks to read.
type store interface {
	post(ctx context.Context, id string) error
	// read returns what was posted last, which may be from an earlier run. If
	// there is nothing yet, its error wraps [bootstrap.ErrAbsent].
	read(ctx context.Context) (id string, err error)
}

// A closingStore is a store from which rank 0 must remove what it has posted.
type closingStore interface {
	store
	close()
}

// everywhere and loopback are what the root of a job listens on.
const everywhere, loopback = "", "127.0.0.1:0"

// meetAtPublic is meetAt for a store that other users can read, or whose traffic they can
// record. It therefore needs a secret.
func (v participant) meetAtPublic(ctx context.Context, b store) ([][]byte, error) {
	return v.withSecret(func(source secretSource) ([][]byte, error) { return v.meetAt(ctx, b, source) })
}

// meetAt joins the job through a store. Rank 0 starts a root and posts its ID, and the other
// ranks read it. The root's key is derived from a random key, which is posted, and the secret,
// which is not. The secret may be empty only if the store is private to the user.
func (v participant) meetAt(ctx context.Context, b store, source secretSource) ([][]byte, error) {
	find := func(ctx context.Context) (bootstrap.Target, error) { return v.target(ctx, b, source) }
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
	_, shared := b.(*fileStore) // two jobs may have been given one path
	if shared {
		opts = append(opts, bootstrap.Shared())
	}
	root, err := bootstrap.NewRootOn(ctx, v.entry.Network, listen, rootKey(posted, secret), v.log, opts...)
	if err != nil {
		return nil, err
	}
	if err := b.post(ctx, bootstrap.FormatID(bootstrap.RootInfo{Key: posted, Where: root.Info().Where}.Pack())); err != nil {
		root.Close()
		return nil, err
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	if shared {
		watching.Go(func() { root.Watch(ctx, v.entry, find) })
	}
	return v.joinOwnRoot(ctx, root)
}

func (v participant) target(ctx context.Context, b store, source secretSource) (bootstrap.Target, error) {
	t, err := readRootInfo(ctx, b)
	if err != nil {
		return bootstrap.Target{}, err
	}
	if v.OneHost && outOfReach(t) {
		return bootstrap.Target{}, errOtherNamespace
	}
	secret, err := source.read(ctx, string(t.Key[:]))
	target := t.Target()
	target.Key, target.ID = rootKey(t.Key, secret), rootID(t.Key)
	return target, err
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

func readRootInfo(ctx context.Context, b store) (t bootstrap.RootInfo, err error) {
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
func outOfReach(t bootstrap.RootInfo) bool {
	here := tcpnet.LocalNamespaceID()
	return t.Target().Loopback && here != 0 && t.Where.NamespaceID != 0 && t.Where.NamespaceID != here
}
