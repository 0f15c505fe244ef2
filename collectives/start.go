package collectives

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tagwire/tagwire/internal/bootstrap"
)

// maxSize is the most ranks that a job may have.
const maxSize = 1 << 20

// Init joins the job that a launcher has started this process for. Without a
// launcher it makes a job of one rank. ctx bounds the call alone.
func Init(ctx context.Context, opts ...Option) (*Comm, error) {
	c, err := configure(opts)
	if err != nil {
		return nil, err
	}
	var set, unset []string
	for _, v := range []struct {
		name string
		set  bool
	}{{"TAGWIRE_RANK", c.Rank >= 0}, {"TAGWIRE_SIZE", c.Size >= 0}, {"TAGWIRE_ID", c.ID != ""}} {
		if v.set {
			set = append(set, v.name)
		} else {
			unset = append(unset, v.name)
		}
	}
	switch {
	case set == nil:
		comms, err := local(ctx, 1, &c)
		if err != nil {
			return nil, err
		}
		return comms[0], nil
	case unset != nil:
		return nil, fmt.Errorf("the environment has %s but not %s: start the program with \"tagwire run\", or set all or none",
			strings.Join(set, " and "), strings.Join(unset, " and "))
	}
	var id UniqueID
	if err := id.UnmarshalText([]byte(c.ID)); err != nil {
		return nil, fmt.Errorf("TAGWIRE_ID: %w", err)
	}
	return join(ctx, id, c.Rank, c.Size, &c)
}

// Join makes this process one rank of the job that id stands for, and returns
// when all size ranks have joined. If ctx ends first, the error names the ranks
// that are missing. ctx bounds the call alone.
func Join(ctx context.Context, id UniqueID, rank, size int, opts ...Option) (*Comm, error) {
	c, err := configure(opts)
	if err != nil {
		return nil, err
	}
	return join(ctx, id, rank, size, &c)
}

func join(ctx context.Context, id UniqueID, rank, size int, c *config) (*Comm, error) {
	ticket, err := bootstrap.Unpack(id)
	if err = errors.Join(err, checkSize(size)); err != nil {
		return nil, err
	}
	if rank < 0 || rank >= size {
		return nil, fmt.Errorf("rank %d is out of range: a job of %d has ranks 0 to %d", rank, size, size-1)
	}
	w, err := newWorld(c)
	if err != nil {
		return nil, err
	}
	cards, err := bootstrap.Join(ctx, ticket, bootstrap.Entry{Rank: rank, Size: size, Card: w.card, Terms: map[string]string{
		"TAGWIRE_ALGORITHM": w.forced.String(), "TAGWIRE_REPRODUCIBLE": fmt.Sprint(w.reproducible),
	}})
	var comm *Comm
	if err == nil {
		comm, err = w.start(rank, cards)
	}
	if err == nil {
		err = comm.awaitNeighbours(ctx)
	}
	if err != nil {
		w.abort(err)
		return nil, fmt.Errorf("joining as rank %d of %d: %w", rank, size, err)
	}
	return comm, nil
}

// Local makes a job whose ranks are all in this process, and returns their
// communicators in order. Each must be closed. ctx bounds the call alone.
func Local(ctx context.Context, size int, opts ...Option) ([]*Comm, error) {
	c, err := configure(opts)
	if err = errors.Join(err, checkSize(size)); err != nil {
		return nil, err
	}
	return local(ctx, size, &c)
}

func local(ctx context.Context, size int, c *config) (comms []*Comm, err error) {
	var worlds []*world
	defer func() {
		if err != nil {
			for _, w := range worlds {
				w.abort(err)
			}
		}
	}()

	cards := make([][]byte, size)
	for rank := range size {
		w, err := newWorld(c)
		if err != nil {
			return nil, err
		}
		worlds, cards[rank] = append(worlds, w), w.card
	}
	comms = make([]*Comm, size)
	for rank, w := range worlds {
		if comms[rank], err = w.start(rank, cards); err != nil {
			return nil, err
		}
	}
	for _, comm := range comms {
		if err := comm.awaitNeighbours(ctx); err != nil {
			return nil, err
		}
	}
	return comms, nil
}

func checkSize(size int) error {
	if size < 1 || size > maxSize {
		return fmt.Errorf("a job has 1 to %d ranks, not %d", maxSize, size)
	}
	return nil
}
