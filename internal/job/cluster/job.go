package cluster

import (
	"cmp"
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
	// OneHost says that loopback reaches every rank, so nothing need listen elsewhere. It
	// comes from the launcher, unless TAGWIRE_ROOT or TAGWIRE_ID is set: then it is true if
	// the root that they name is on loopback.
	OneHost bool

	manyHosts bool      // the launcher reports several hosts; if OneHost is false too, the number is unknown
	identity  string    // the same for all ranks, and different in other jobs
	rankID    string    // identifies this rank of this job
	discovery discovery // nil if the launcher has none to offer
	advice    string    // what the user should set if discovery is nil
	secret    []byte    // the user's, or nil
	configDir func() (string, error)
	pmi       *pmiSession // nil unless the launcher has a PMI server

	lockedName string       // if set, a name that the rank locks on its host from Meet to Leave
	release    func() error // unlocks lockedName; nil unless it is locked

	// These look for the reason of a slow start-up. Either may be nil.
	checkInherited diagnosis // fails if the process has only inherited the launcher's variables
	checkReachable diagnosis // fails if this process cannot reach the launcher
}

// A discovery is a way for the ranks of a job to find its root.
type discovery interface {
	// meet joins the job, and returns the payloads of all ranks, by rank.
	meet(ctx context.Context, v participant) ([][]byte, error)
}

// A participant is one rank that is joining its job.
type participant struct {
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

// joinedRanks holds the rankID of each rank that this process has joined as, or is joining as.
var joinedRanks sync.Map

// digestOf returns a short text that identifies the values without revealing them.
func digestOf(values ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, values...))
	return fmt.Sprintf("%x", sum[:16])
}

// Meet exchanges payloads with the other ranks, and returns them by rank; e has the job's rank
// and size. If it succeeds it cannot be done again. A nil log discards.
func (j *Job) Meet(ctx context.Context, e bootstrap.Entry, log *slog.Logger) ([][]byte, error) {
	if _, hosted := j.discovery.(runningRoot); j.Size == 1 && !hosted {
		return [][]byte{e.Payload}, nil
	}
	_, again := joinedRanks.LoadOrStore(j.rankID, nil)
	if again {
		return nil, ErrJoined
	}
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	payloads, err := j.diagnoseDuring(ctx, participant{j, e, log}.join)
	if err != nil {
		joinedRanks.Delete(j.rankID)
		return nil, err
	}
	if j.lockedName != "" {
		j.release = lockName(j.lockedName)
	}
	_ = os.Setenv(joinedVariable, joinedValue(j.rankID)) // the name and the value are valid
	return payloads, nil
}

// MeetAgain is Meet for a rank that has met the others before. The ranks that have died since must
// have been started again with the same environment, and those call Meet.
func (j *Job) MeetAgain(ctx context.Context, e bootstrap.Entry, log *slog.Logger) ([][]byte, error) {
	if _, once := j.discovery.(pmiDiscovery); once {
		return nil, fmt.Errorf("ranks can meet through %s only once: to take in replacements, set %s", j.Launcher, rootAdvice)
	}
	payloads, err := j.discovery.meet(ctx, participant{j, e, cmp.Or(log, slog.New(slog.DiscardHandler))})
	if _, hosted := j.discovery.(runningRoot); hosted && errors.Is(err, bootstrap.ErrUsed) {
		return nil, errors.New(`the launcher starts no replacements: run the job with "tagwire run --replace N", or with TAGWIRE_ROOT in place of TAGWIRE_ID`)
	}
	return payloads, err
}

func (v participant) join(ctx context.Context) ([][]byte, error) {
	if v.pmi != nil {
		// A failure matters only if the ranks find their root through the PMI server.
		err := v.pmi.start(ctx)
		if _, needed := v.discovery.(pmiDiscovery); needed && err != nil {
			return nil, err
		}
	}
	return v.discovery.meet(ctx, v)
}
