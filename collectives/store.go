package collectives

import (
	"context"
	"errors"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/job/cluster"
)

// A Store is a place for one short text that all ranks of a job can reach, such as a key in etcd.
type Store interface {
	// Set replaces the text. Rank 0 calls it once.
	Set(ctx context.Context, text string) error
	// Get returns the text, or "" if there is none yet. The other ranks call it until they have
	// found rank 0, so a text that is left from an earlier job does no harm.
	Get(ctx context.Context) (string, error)
}

// JoinStore makes this process one rank of a job whose ranks share a store. It returns when all
// size ranks have joined.
//
// The text holds no secret, so strangers may read the store. The ranks need a secret as for
// [Init], unless they use [WithOneHost]. ctx bounds the call alone.
func JoinStore(ctx context.Context, store Store, rank, size int, opts ...Option) (*Comm, error) {
	if store == nil {
		return nil, errors.New("JoinStore needs a store, not nil")
	}
	c, err := configure(opts)
	if err != nil {
		return nil, err
	}
	return join(ctx, rank, size, &c, func(ctx context.Context, e bootstrap.Entry) ([][]byte, error) {
		return cluster.MeetAt(ctx, store, e, c.Secret, c.oneHost, c.logger)
	})
}
