package cluster

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
)

// A UserStore is a collectives.Store.
type UserStore interface {
	Set(ctx context.Context, text string) error
	Get(ctx context.Context) (string, error)
}

// MeetAt is [Job.Meet] for a job that has no launcher, but a store that strangers may read.
// secret is the user's, or nil.
func MeetAt(ctx context.Context, s UserStore, e bootstrap.Entry, secret []byte, oneHost bool, log *slog.Logger) ([][]byte, error) {
	if e.Size == 1 {
		return [][]byte{e.Payload}, nil
	}
	job := &Job{Rank: e.Rank, Size: e.Size, OneHost: oneHost, secret: secret, configDir: os.UserConfigDir}
	return participant{job, e, cmp.Or(log, slog.New(slog.DiscardHandler))}.meetAtPublic(ctx, userStore{s})
}

type userStore struct{ UserStore }

func (s userStore) post(ctx context.Context, id string) error {
	if err := s.Set(ctx, id); err != nil {
		return fmt.Errorf("writing to the store: %w", err)
	}
	return nil
}

func (s userStore) read(ctx context.Context) (string, error) {
	switch id, err := s.Get(ctx); {
	case err != nil:
		return "", fmt.Errorf("reading the store: %w", err)
	case id == "":
		return "", fmt.Errorf("%w: the store is still empty", bootstrap.ErrAbsent)
	default:
		return id, nil
	}
}
