package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"
)

const (
	// reportTime is how long ranks have, after one has failed, to say what that
	// meant to them and exit by themselves.
	reportTime = time.Second
	// causeTime is how much longer they have if the failure was caused by a rank that
	// is still running, and may be about to fail with a better account.
	causeTime = 4 * time.Second
	// stragglerTime is how long the ranks' children have, after the last rank,
	// to finish by themselves.
	stragglerTime = 250 * time.Millisecond
	// flushTime is how long a job that was told to end waits for a slow reader.
	flushTime = 3 * time.Second
	// quitTime is how soon a SIGQUIT must follow one that asked for a report, to be passed on.
	quitTime = 5 * time.Second
)

// endingSignals are those that ask a program to end.
var endingSignals = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}

func isEnding(sig os.Signal) bool { return slices.Contains(endingSignals, sig) }

// A stage says how far the ending of a job has got. It only rises.
type stage int

const (
	running    stage = iota
	doomed           // SIGTERM follows at the deadline
	terminated       // SIGKILL follows at the deadline
	killed
)

// A supervisor decides when a job ends, and with what result. It never waits
// for output, so a reader that has stalled cannot keep a job alive.
type supervisor struct {
	job       Job
	crew      crew
	out       *output
	inspector *inspector
	signals   <-chan os.Signal
	exited    func(rank int, how string) // tells the meeting point
	blame     *blame

	ended       int // ranks
	stage       stage
	deadline    <-chan time.Time // for the next stage
	interrupted bool             // by SIGINT
	asked       time.Time        // when SIGQUIT last asked for a report
	dismissed   bool             // a signal or the context has asked for the end
	failure     *Error           // the first
	undecided   bool             // failure is a rank's, and blame may yet find a better one
	extended    bool             // the ranks have been given causeTime
}

func (s *supervisor) run(ctx context.Context) error {
	s.watch(ctx)
	s.decide()
	if err := s.crew.wait(); err != nil {
		s.fail(asError(err))
	}
	s.flush(ctx)
	if s.job.JSON {
		s.await(ctx, s.out.conclude(endEvent(s.failure).line()))
		if s.failure != nil {
			s.failure.Reported = true
		}
	}
	if s.failure != nil {
		return s.failure
	}
	return nil
}

// watch returns when no process is left.
func (s *supervisor) watch(ctx context.Context) {
	for cancelled := ctx.Done(); ; {
		select {
		case e, ok := <-s.crew.exits():
			if !ok {
				return
			}
			s.onExit(e)
		case sig := <-s.signals:
			s.onSignal(sig.(syscall.Signal))
		case report := <-s.inspector.reports:
			s.out.note(report)
		case err := <-s.out.broken:
			s.fail(outputError(err))
			s.advance(terminated)
		case <-cancelled:
			cancelled, s.dismissed = nil, true
			s.fail(errorf(StatusFailed, "the job was cancelled: %w", context.Cause(ctx)))
			s.advance(terminated)
		case <-s.deadline:
			s.onDeadline()
		}
	}
}

func (s *supervisor) onExit(e exit) {
	s.exited(e.Rank, e.how())
	s.inspector.exited(e.Rank, e.how())
	s.blame.add(e)
	if e.status() != 0 {
		first := s.failure == nil
		if first {
			s.failure, s.undecided = exitError(e), true
		}
		// Where ranks are meant to go on, each failure is news at once.
		if s.job.KeepGoing && (first || s.stage == running && !s.dismissed) {
			s.report(exitError(e))
		}
		if !s.job.KeepGoing && s.stage == running {
			s.stage, s.deadline = doomed, time.After(reportTime)
		}
	}
	if s.undecided {
		_, final := s.blame.culprit()
		if final || s.dismissed || s.stage >= terminated {
			s.decide()
		}
	}
	if s.ended++; s.ended == s.job.Ranks && s.stage < terminated {
		s.stage, s.deadline = doomed, time.After(stragglerTime)
	}
}

func (s *supervisor) onDeadline() {
	if s.stage == doomed && s.undecided && !s.extended {
		s.extended, s.deadline = true, time.After(causeTime)
		return
	}
	s.advance(s.stage + 1)
}

// decide settles which rank's failure is the job's, if that is still open.
func (s *supervisor) decide() {
	if !s.undecided {
		return
	}
	culprit, _ := s.blame.culprit()
	s.failure, s.undecided = exitError(culprit), false
	if !s.job.KeepGoing {
		s.report(s.failure)
	}
}

// exitError returns the error for a rank's failure, which the caller must report.
func exitError(e exit) *Error {
	err := errorf(e.status(), "rank %d %s", e.Rank, e.how())
	err.exit, err.Reported = &e, true
	return err
}

func (s *supervisor) report(failure *Error) { s.out.noteAfter(failure.exit.Rank, s.describe(failure)) }

func (s *supervisor) describe(failure *Error) []byte {
	if s.job.JSON {
		return failureEvent(failure).line()
	}
	return noteText(failure.Error())
}

func (s *supervisor) onSignal(sig syscall.Signal) {
	if sig == syscall.SIGQUIT && quitAsks && time.Since(s.asked) > quitTime {
		s.asked = time.Now()
		s.inspector.ask(fmt.Sprintf(`(a second SIGQUIT, or Ctrl-\, within %v of the first goes to the ranks)`, quitTime))
		return
	}
	if isEnding(sig) {
		s.dismissed = true
		s.decide()
	}
	switch {
	case controlJob(s.crew, sig):
	case sig == syscall.SIGINT && s.interrupted:
		s.fail(errorf(signalStatus(sig), "interrupted twice: the ranks were killed"))
		s.advance(killed)
	case sig == syscall.SIGTERM:
		s.advance(terminated)
	default:
		s.interrupted = s.interrupted || sig == syscall.SIGINT
		s.crew.signal(sig)
	}
}

// advance moves to terminated or killed, unless the job is there already.
func (s *supervisor) advance(to stage) {
	if to <= s.stage {
		return
	}
	s.decide() // a rank that is ended from here is not to blame
	s.stage = to
	if to == terminated {
		s.crew.signal(syscall.SIGTERM)
		s.deadline = time.After(s.job.Grace)
	} else {
		s.crew.signal(syscall.SIGKILL)
		s.deadline = nil
	}
}

// fail makes err the job's result, if it is the first failure.
func (s *supervisor) fail(err *Error) {
	if s.failure == nil {
		s.failure = err
	}
}

// flush waits for the output that is still on its way.
func (s *supervisor) flush(ctx context.Context) {
	if !s.await(ctx, s.out.finish()) {
		// Saying so could block just as the output does.
		s.fail(&Error{Status: StatusFailed, Reported: true, Err: errors.New("the job's output was not read")})
		return
	}
	select {
	case err := <-s.out.broken:
		s.fail(outputError(err))
	default:
	}
}

// await reports whether some output was written. A reader may take its time, as a
// pager does, unless the user wants the job gone.
func (s *supervisor) await(ctx context.Context, written <-chan struct{}) bool {
	var giveUp <-chan time.Time
	for cancelled := ctx.Done(); ; {
		if s.dismissed && giveUp == nil {
			giveUp = time.After(flushTime)
		}
		select {
		case <-written:
			return true
		case sig := <-s.signals:
			controlJob(s.crew, sig.(syscall.Signal))
			s.dismissed = s.dismissed || isEnding(sig)
		case <-cancelled:
			cancelled, s.dismissed = nil, true
		case <-giveUp:
			return false
		}
	}
}

func outputError(err error) *Error {
	e := errorf(StatusFailed, "cannot write the job's output: %w", err)
	if errors.Is(err, syscall.EPIPE) {
		// The reader has seen enough. End quietly, as any filter does.
		e.Status, e.Reported = signalStatus(syscall.SIGPIPE), true
	}
	return e
}
