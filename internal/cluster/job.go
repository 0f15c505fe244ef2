package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/tagwire/tagwire/internal/bootstrap"
)

// A Job is what a launcher has said of this process.
type Job struct {
	Launcher   string
	Rank, Size int
	// OneHost says that loopback reaches every rank, so nothing need listen elsewhere.
	// It is the launcher's word, unless TAGWIRE_ROOT or TAGWIRE_ID says where ranks
	// meet: then it is true if that place is on loopback.
	OneHost bool

	identity string // the same for all ranks, and different in other jobs
	venue    venue  // nil if the launcher has none to offer
	advice   string // what to set then
	secret   []byte // the user's, or nil
}

// A venue is a way for the ranks of a job to find its root.
type venue interface {
	meet(ctx context.Context, v visit) (Meeting, error)
}

// A visit is one rank's coming to a venue.
type visit struct {
	*Job
	entry bootstrap.Entry
	log   *slog.Logger
}

// A Meeting is the outcome of start-up.
type Meeting struct {
	Cards [][]byte // by rank
	// Guessable says that the key was no secret, and kept out only those who
	// came by accident.
	Guessable bool
}

// ErrJoined reports a second attempt to join a job.
var ErrJoined = errors.New("this process has called Init already, and a launcher's job starts only once: share the communicator, or make another from it with Split")

// taken has a seat for each rank that this process has been or is about to be.
var taken sync.Map

type seat struct {
	identity string
	venue    venue
	rank     int
}

// Meet swaps cards with the other ranks; e has the job's rank and size. If it
// succeeds it cannot be done again. A nil log discards.
func (j *Job) Meet(ctx context.Context, e bootstrap.Entry, log *slog.Logger) (Meeting, error) {
	if _, hosted := j.venue.(ticket); j.Size == 1 && !hosted {
		return Meeting{Cards: [][]byte{e.Card}}, nil
	}
	own := seat{j.identity, j.venue, j.Rank}
	if _, again := taken.LoadOrStore(own, nil); again {
		return Meeting{}, ErrJoined
	}
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	m, err := j.venue.meet(ctx, visit{j, e, log})
	if err != nil {
		taken.Delete(own)
		return Meeting{}, err
	}
	if m.Guessable {
		log.Warn("the job has no secret, so anybody who can reach it could have joined: set TAGWIRE_SECRET", "launcher", j.Launcher)
	}
	return m, nil
}

// A ticket is the venue of a job whose root is running already.
type ticket [128]byte

// Ticket returns what is in the job's ID, or the zero Ticket if it was given none.
func (j *Job) Ticket() (t bootstrap.Ticket) {
	if id, ok := j.venue.(ticket); ok {
		t, _ = bootstrap.Unpack(id) // parseID has checked it
	}
	return t
}

func parseID(text string) (venue, error) {
	id, err := bootstrap.ParseID(text)
	if err == nil {
		_, err = bootstrap.Unpack(id)
	}
	if err != nil {
		return nil, fmt.Errorf("TAGWIRE_ID: %w", err)
	}
	return ticket(id), nil
}

func (id ticket) meet(ctx context.Context, v visit) (Meeting, error) {
	t, err := bootstrap.Unpack(id)
	if err != nil {
		return Meeting{}, err
	}
	cards, err := bootstrap.Join(ctx, t, v.entry)
	if err != nil && outOfReach(t) {
		err = fmt.Errorf("%w; the job's root listens on loopback in another network namespace: start such ranks by hand, and set %s", err, rootAdvice)
	}
	return Meeting{Cards: cards}, err
}
