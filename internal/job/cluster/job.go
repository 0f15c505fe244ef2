package cluster

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/settings"
)

// A Job is what a launcher has said of this process.
type Job struct {
	Launcher   string
	Rank, Size int
	// OneHost says that loopback reaches every rank, so nothing need listen elsewhere.
	// It is the launcher's word, unless TAGWIRE_ROOT or TAGWIRE_ID says where ranks
	// meet: then it is true if that place is on loopback.
	OneHost bool

	manyHosts bool   // the launcher says that there are several; without this and OneHost, nobody knows
	identity  string // the same for all ranks, and different in other jobs
	seat      string // names this rank of this job
	venue     venue  // nil if the launcher has none to offer
	advice    string // what to set then
	secret    []byte // the user's, or nil
	configDir func() (string, error)
	pmi       *pmiSession // nil unless the launcher has a PMI server

	heldName string       // if set, the rank holds this name on its host from Meet to Leave
	release  func() error // nil unless it does

	// These look for the reason of a slow start-up. Either may be nil.
	notARank  diagnosis // the process has only inherited the launcher's variables
	elsewhere diagnosis // the launcher's venue is out of this process's reach
}

// A venue is a way for the ranks of a job to find its root.
type venue interface {
	// meet returns the cards of all ranks, by rank.
	meet(ctx context.Context, v visit) ([][]byte, error)
}

// A visit is one rank's coming to a venue.
type visit struct {
	*Job
	entry bootstrap.Entry
	log   *slog.Logger
}

// Open returns the job that this process is a rank of, which without a launcher has one
// rank. It is [Detect], and also asks a launcher that does not put the rank and the
// size in the environment. A rank that joins the job must call [Job.Leave] when it ends.
func Open(ctx context.Context, getenv func(name string) string, s settings.Values) (*Job, error) {
	e := &environment{getenv: getenv, settings: s}
	job, err := e.detect()
	if errors.Is(err, errAskPMI) {
		return e.openPMIPort(ctx)
	}
	if job == nil && err == nil {
		job = &Job{Size: 1, OneHost: true}
	}
	return job, err
}

// Leave tells the launcher that this rank has ended in good order. Hydra ends the job
// if a rank exits without that. Further calls do nothing.
func (j *Job) Leave() {
	if j.pmi != nil {
		j.pmi.finalize()
	}
	if j.release != nil {
		_ = j.release() // it fails only if it has been called already
	}
}

// ErrJoined reports a second attempt to join a job.
var ErrJoined = errors.New("this process has called Init already, and a launcher's job starts only once: share the communicator, or make another from it with Split")

// taken has the seat of each rank that this process has been or is about to be.
var taken sync.Map

// seatOf returns a short text that stands for the values, and does not reveal them.
func seatOf(values ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, values...))
	return fmt.Sprintf("%x", sum[:16])
}

// Meet swaps cards with the other ranks, and returns them by rank; e has the job's rank
// and size. If it succeeds it cannot be done again. A nil log discards.
func (j *Job) Meet(ctx context.Context, e bootstrap.Entry, log *slog.Logger) ([][]byte, error) {
	if _, hosted := j.venue.(ticket); j.Size == 1 && !hosted {
		return [][]byte{e.Card}, nil
	}
	_, again := taken.LoadOrStore(j.seat, nil)
	if again {
		return nil, ErrJoined
	}
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	cards, err := j.diagnoseDuring(ctx, visit{j, e, log}.attend)
	if err != nil {
		taken.Delete(j.seat)
		return nil, err
	}
	if j.heldName != "" {
		j.release = holdName(j.heldName)
	}
	_ = os.Setenv(joinedVariable, joinedValue(j.seat)) // the name and the value are valid
	return cards, nil
}

func (v visit) attend(ctx context.Context) ([][]byte, error) {
	if v.pmi != nil {
		// Ranks that meet elsewhere can do without the server.
		err := v.pmi.start(ctx)
		if _, needed := v.venue.(pmiVenue); needed && err != nil {
			return nil, err
		}
	}
	return v.venue.meet(ctx, v)
}
