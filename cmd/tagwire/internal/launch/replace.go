package launch

import (
	"context"
	"log/slog"
	"slices"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/net/handshake"
)

// A meetingPoint is where the ranks of a job find each other.
type meetingPoint interface {
	Info() bootstrap.RootInfo
	Exited(rank int, how string)
	Close()
}

// openMeetingPoint returns a job's meeting point, and a replacer that is nil unless the job asks
// for replacements. The meeting point outlives ctx, as the ranks do for a moment.
func openMeetingPoint(ctx context.Context, job Job) (meetingPoint, *replacer, error) {
	if job.Replace == 0 {
		root, err := bootstrap.NewRoot(context.WithoutCancel(ctx), "127.0.0.1:0", handshake.RandomKey(), slog.New(slog.DiscardHandler))
		return root, nil, err
	}
	root, err := bootstrap.NewStandingRoot(handshake.RandomKey())
	return root, &replacer{ranks: job.Ranks, left: job.Replace, meetings: root.Meetings}, err
}

// A replacer decides which ranks are started again. A nil replacer replaces none.
type replacer struct {
	ranks    int
	left     int        // how many more it may start
	meetings func() int // how many times all ranks have met

	// vacancies are the failures whose replacements have not met the other ranks, oldest first and
	// one for each rank. The next meeting fills them all.
	vacancies    []exit
	meetingsSeen int // the count when vacancies was last emptied
}

// replaces reports whether a rank that has exited is to be started again. If not, no later one is
// either, since the ranks can meet only when all are there.
func (r *replacer) replaces(e exit) bool {
	if r == nil {
		return false
	}
	r.dropFilled()
	vacancies := r.vacancies
	if !slices.ContainsFunc(vacancies, func(v exit) bool { return v.Rank == e.Rank }) {
		vacancies = append(vacancies, e)
	}
	// A replacement needs a job that has started, and some rank of it to join.
	if e.status() == 0 || r.left == 0 || r.meetingsSeen == 0 || len(vacancies) == r.ranks {
		r.left = 0
		return false
	}
	r.left--
	r.vacancies = vacancies
	return true
}

// oldestVacancy returns the first failure whose replacement has not joined the job, or nil.
func (r *replacer) oldestVacancy() *Error {
	if r == nil {
		return nil
	}
	r.dropFilled()
	if len(r.vacancies) == 0 {
		return nil
	}
	return exitError(r.vacancies[0])
}

func (r *replacer) dropFilled() {
	if n := r.meetings(); n > r.meetingsSeen {
		r.vacancies, r.meetingsSeen = nil, n
	}
}

// replace starts a rank again after its exit, if that is due, and reports whether it has.
func (s *supervisor) replace(e exit) bool {
	if s.stage != running || s.stopRequested || !s.replacer.replaces(e) {
		return false
	}
	failure := exitError(e)
	note := noteText(failure.Error() + "; starting a replacement")
	if s.job.JSON {
		event := failureEvent(failure)
		event.Replaced = true
		note = event.line()
	}
	s.out.noteAfter(e.Rank, note)
	s.reporter.monitor.Forget(e.Rank)
	s.processes.restart(e.Rank)
	return true
}
