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
	// reportTime is how long the other ranks have, after one has failed, to print their errors
	// and exit by themselves.
	reportTime = time.Second
	// causeTime is added to reportTime if the failure was caused by a rank that is still
	// running, and that may be about to fail with a better error.
	causeTime = 4 * time.Second
	// childrenTime is how long the ranks' children have, after the last rank,
	// to finish by themselves.
	childrenTime = 250 * time.Millisecond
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
	ending           // SIGTERM follows at the deadline
	terminated       // SIGKILL follows at the deadline
	killed
)

// A supervisor decides when a job ends, and with what result. It never waits
// for output, so a reader that has stalled cannot keep a job alive.
type supervisor struct {
	job       Job
	processes processSet
	out       *output
	reporter  *waitReporter
	session   *debugSession
	signals   <-chan os.Signal
	exited    func(rank int, how string) // tells the meeting point
	failures  *failureTracker
	replacer  *replacer
	files     stdio

	ended         int   // ranks
	debugged      []int // the ranks whose debuggers are open
	reported      []int // the ranks whose failures have been printed
	stage         stage
	deadline      <-chan time.Time // for the next stage
	interrupted   bool             // by SIGINT
	asked         time.Time        // when SIGQUIT last asked for a report
	stopRequested bool             // a signal or the context has asked for the end
	failure       *Error           // the first
	undecided     bool             // failure is a rank's, and the tracker may yet find its cause in another
	extended      bool             // the ranks have been given causeTime
}

func (s *supervisor) run(ctx context.Context) error {
	s.watch(ctx)
	s.files.closeOutputs()
	s.decide()
	s.fail(s.replacer.oldestVacancy())
	if err := s.processes.wait(); err != nil {
		s.fail(asError(err))
	}
	s.flush(ctx)
	if s.job.JSON {
		s.await(ctx, s.out.writeLast(endEvent(s.failure).line()))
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
		case e, ok := <-s.processes.exits():
			if !ok {
				return
			}
			s.onExit(e)
		case sig := <-s.signals:
			s.onSignal(sig.(syscall.Signal))
		case report := <-s.reporter.reports:
			s.out.note(report)
		case note := <-s.session.notes:
			s.out.note(note)
		case err := <-s.session.failed:
			s.fail(asError(err))
			s.advance(terminated)
		case err := <-s.out.broken:
			s.fail(outputError(err))
			s.advance(terminated)
		case <-cancelled:
			cancelled, s.stopRequested = nil, true
			s.fail(errorf(StatusFailed, "the job was cancelled: %w", context.Cause(ctx)))
			s.advance(terminated)
		case <-s.deadline:
			s.onDeadline()
		}
	}
}

func (s *supervisor) onExit(e exit) {
	if s.replace(e) {
		return
	}
	s.exited(e.Rank, e.how())
	s.reporter.exited(e.Rank, e.how())
	s.failures.add(e)
	s.closeDebugger(e)
	// A failure does not take the debugger from under the user. The job ends when that closes.
	goOn := s.job.KeepGoing || len(s.debugged) > 0
	if e.status() != 0 {
		first := s.failure == nil
		switch vacancy := s.replacer.oldestVacancy(); {
		case !first:
		case vacancy != nil: // the job has not recovered from that earlier failure
			s.failure = vacancy
			s.report(exitError(e))
		default:
			s.failure, s.undecided = exitError(e), true
		}
		// If the job goes on, each failure is reported at once.
		if goOn && (first || s.stage == running && !s.stopRequested) {
			s.report(exitError(e))
		}
	}
	if s.failure != nil && !goOn && s.stage == running {
		s.stage, s.deadline = ending, time.After(reportTime)
	}
	if s.undecided {
		_, final := s.failures.rootCause()
		if final || s.stopRequested || s.stage >= terminated {
			s.decide()
		}
	}
	s.ended++
	if s.ended == s.job.Ranks && s.stage < terminated {
		s.stage, s.deadline = ending, time.After(childrenTime)
	}
}

// closeDebugger takes note of an exit, if it is that of a rank's Delve. If Delve itself has
// failed, the job does not wait for the other debuggers.
func (s *supervisor) closeDebugger(e exit) {
	i := slices.Index(s.debugged, e.Rank)
	switch {
	case i < 0:
	case e.status() != 0:
		s.debugged = nil
	default:
		s.debugged = slices.Delete(s.debugged, i, i+1)
	}
}

func (s *supervisor) onDeadline() {
	if s.stage == ending && s.undecided && !s.extended {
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
	rootCause, _ := s.failures.rootCause()
	s.failure, s.undecided = exitError(rootCause), false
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

// report prints a rank's failure, unless it has done so already.
func (s *supervisor) report(failure *Error) {
	rank := failure.exit.Rank
	if !slices.Contains(s.reported, rank) {
		s.reported = append(s.reported, rank)
		s.out.noteAfter(rank, s.describe(failure))
	}
}

func (s *supervisor) describe(failure *Error) []byte {
	if s.job.JSON {
		return failureEvent(failure).line()
	}
	return noteText(failure.Error())
}

func (s *supervisor) onSignal(sig syscall.Signal) {
	if sig == syscall.SIGINT && s.job.Debug.usesTerminal() && len(s.debugged) > 0 {
		return // the terminal has sent it to the debugger too, which halts its rank
	}
	if sig == syscall.SIGQUIT && quitRequestsReport && time.Since(s.asked) > quitTime {
		s.asked = time.Now()
		s.reporter.ask(fmt.Sprintf(`(a second SIGQUIT, or Ctrl-\, within %v of the first goes to the ranks)`, quitTime))
		return
	}
	if isEnding(sig) {
		s.stopRequested = true
		s.decide()
	}
	switch {
	case controlJob(s.processes, sig):
	case sig == syscall.SIGINT && s.interrupted:
		s.fail(errorf(signalStatus(sig), "interrupted twice: the ranks were killed"))
		s.advance(killed)
	case sig == syscall.SIGTERM:
		s.advance(terminated)
	default:
		s.interrupted = s.interrupted || sig == syscall.SIGINT
		s.processes.signal(sig)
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
		s.processes.signal(syscall.SIGTERM)
		s.deadline = time.After(s.job.Grace)
	} else {
		s.processes.signal(syscall.SIGKILL)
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

// await waits for written, and reports whether it was closed. A slow reader, such as a pager,
// gets any time that it needs unless the user has asked the job to stop.
func (s *supervisor) await(ctx context.Context, written <-chan struct{}) bool {
	var giveUp <-chan time.Time
	for cancelled := ctx.Done(); ; {
		if s.stopRequested && giveUp == nil {
			giveUp = time.After(flushTime)
		}
		select {
		case <-written:
			return true
		case sig := <-s.signals:
			controlJob(s.processes, sig.(syscall.Signal))
			s.stopRequested = s.stopRequested || isEnding(sig)
		case <-cancelled:
			cancelled, s.stopRequested = nil, true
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
