package launch

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/job/stuck"
)

const (
	// answerTime is how long a rank has to say what it waits for.
	answerTime = 2 * time.Second
	// minReportAfter keeps a report from coming before it could name a deadlock.
	minReportAfter = 2 * stuck.Settled
)

// A waitReporter asks the ranks what they wait for, and writes reports for the supervisor to
// print. It has its own goroutine, so a silent rank delays nothing else.
type waitReporter struct {
	monitor  *bootstrap.Monitor
	limit    time.Duration // zero if only the user asks
	asJSON   bool
	debugged []int       // the ranks that run under a debugger
	asks     chan string // requests for a report; each is the report's last line
	reports  chan []byte

	mu    sync.Mutex
	exits map[int]string // how each rank ended
}

// startWaitReporter returns an waitReporter, and a function that stops it.
func startWaitReporter(monitor *bootstrap.Monitor, job Job) (*waitReporter, func()) {
	limit := job.ReportAfter
	if limit > 0 {
		limit = max(limit, minReportAfter)
	}
	in := &waitReporter{
		monitor: monitor, limit: limit, asJSON: job.JSON, debugged: job.Debug.Ranks,
		asks: make(chan string, 1), reports: make(chan []byte), exits: map[int]string{},
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { in.run(ctx) })
	return in, func() {
		cancel()
		running.Wait()
	}
}

// ask has a report made now, unless one is due already.
func (in *waitReporter) ask(lastLine string) {
	select {
	case in.asks <- lastLine:
	default:
	}
}

func (in *waitReporter) exited(rank int, how string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.exits[rank] = how
}

func (in *waitReporter) exitOf(rank int) (how string, exited bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	how, exited = in.exits[rank]
	return how, exited
}

// run writes a report on request, and when an operation has waited for the limit. It polls the
// ranks only when that could have happened. An operation that has appeared in one report does
// not trigger another, and nor does one that a debugger has held up.
func (in *waitReporter) run(ctx context.Context) {
	var covered time.Time // operations that began before this have been reported
	var due <-chan time.Time
	if in.limit > 0 {
		due = time.After(in.limit)
	}
	for {
		var report []byte
		select {
		case <-ctx.Done():
			return
		case lastLine := <-in.asks:
			ranks, _ := in.survey(ctx, covered)
			report = in.write("who waits for whom:", ranks, lastLine)
		case <-due:
			asked := time.Now()
			ranks, longest := in.survey(ctx, covered)
			if in.heldByDebugger(ranks) {
				covered, due = time.Now(), time.After(in.limit)
				continue
			}
			if longest < in.limit {
				due = time.After(max(in.limit-longest, stuck.Settled/4))
				continue
			}
			covered, due = asked.Add(-stuck.Settled), time.After(in.limit)
			report = in.write(fmt.Sprintf("an operation has waited %v; who waits for whom:", in.limit), ranks)
		}
		select {
		case in.reports <- report:
		case <-ctx.Done():
		}
	}
}

// heldByDebugger reports whether a rank under a debugger has not answered, or not yet joined.
func (in *waitReporter) heldByDebugger(ranks []stuck.Rank) bool {
	return slices.ContainsFunc(in.debugged, func(rank int) bool { return ranks[rank].Absence != "" && !ranks[rank].Gone })
}

// write returns a report. Only its text has the heading and the last lines.
func (in *waitReporter) write(heading string, ranks []stuck.Rank, last ...string) []byte {
	if in.asJSON {
		return reportEvent(ranks).line()
	}
	return noteText(slices.Concat([]string{heading}, stuck.Report(ranks), last)...)
}

// survey is askAll, but asks again after a pause if the answers show a deadlock. A rank that
// was stopped or starved may answer before it has handled its incoming messages, and a rank
// with one blocked goroutine may have others running.
func (in *waitReporter) survey(ctx context.Context, after time.Time) (ranks []stuck.Rank, longest time.Duration) {
	before, longest := in.askAll(ctx, after)
	if !stuck.Deadlocked(before) {
		return before, longest
	}
	pause(ctx)
	ranks, longest = in.askAll(ctx, after)
	for i, r := range ranks {
		ranks[i].Active = r.Absence == "" && before[i].Absence == "" && r.Activity != before[i].Activity
	}
	return ranks, longest
}

func pause(ctx context.Context) {
	select {
	case <-time.After(stuck.Settled):
	case <-ctx.Done():
	}
}

// askAll asks every rank. It also returns the age of the oldest wait that began after a time.
func (in *waitReporter) askAll(ctx context.Context, after time.Time) (ranks []stuck.Rank, longest time.Duration) {
	limited, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	replies := in.monitor.Ask(limited)
	ranks = in.interpretAll(ctx, replies)
	for rank, r := range ranks {
		for _, w := range r.Waits {
			if replies[rank].At.Add(-w.Age).After(after) {
				longest = max(longest, w.Age)
			}
		}
	}
	return ranks, longest
}

// interpretAll interprets every reply. If a rank has hung up but its exit is not known yet, it
// first pauses, since that rank may be exiting.
func (in *waitReporter) interpretAll(ctx context.Context, replies []bootstrap.Reply) (ranks []stuck.Rank) {
	for rank, reply := range replies {
		if _, exited := in.exitOf(rank); reply.Presence == bootstrap.Left && !exited {
			pause(ctx)
			break
		}
	}
	for rank, reply := range replies {
		ranks = append(ranks, in.interpret(rank, reply, len(replies)))
	}
	return ranks
}

func (in *waitReporter) interpret(rank int, reply bootstrap.Reply, size int) stuck.Rank {
	how, exited := in.exitOf(rank)
	switch {
	case reply.Presence == bootstrap.Answered: // if the rank has exited, a process that it left behind has answered
		state, err := stuck.Decode(reply.Body, size)
		if err != nil {
			return stuck.Rank{Absence: "cannot read the answer: " + err.Error()}
		}
		return stuck.Rank{State: state}
	case exited:
		return stuck.Rank{Absence: strings.TrimPrefix(how, "was "), Gone: true}
	case reply.Presence == bootstrap.Left:
		return stuck.Rank{Absence: "closed every communicator, and still running", Gone: true}
	case reply.Presence == bootstrap.Silent && slices.Contains(in.debugged, rank):
		return stuck.Rank{Absence: "stopped in the debugger"}
	case reply.Presence == bootstrap.Silent:
		return stuck.Rank{Absence: fmt.Sprintf("no answer in %v, so stopped or starved of CPU", answerTime)}
	}
	return stuck.Rank{Absence: "no call of Init yet"}
}
