package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/settings"
)

// DefaultGrace is a [Job.Grace] that suits most programs.
const DefaultGrace = 3 * time.Second

// A Job says what to run, and how.
type Job struct {
	// Program is an executable (a path, or a name on PATH), or else a Go main
	// package (a directory, a .go file or an import path), which is built once.
	Program string
	Args    []string
	Ranks   int
	// Env holds NAME=value entries that add to, and override, this process's own.
	Env []string

	// Stdin goes to rank 0; the other ranks, and all if it is nil, read nothing.
	Stdin *os.File
	// Stdout and Stderr get the ranks' lines, and Stderr also the launcher's.
	// They may be the same writer. Nil discards.
	Stdout, Stderr io.Writer

	Label     bool          // begin each line with "[rank] "
	Bind      bool          // give each rank its own share of the allowed cores
	KeepGoing bool          // let the other ranks go on when one fails
	JSON      bool          // give the launcher's own lines as [Event] objects, the last of which is the result
	Grace     time.Duration // between SIGTERM and SIGKILL

	// Replace is how many times in all a rank that fails is started again. A failure does not
	// count against the job once its replacement has joined the other ranks.
	Replace int

	// ReportAfter is how long an operation may wait before Stderr is told who waits
	// for whom. Zero is for ever.
	ReportAfter time.Duration

	// Debug runs some ranks under Delve. If that takes the terminal, Stdin goes to Delve and not
	// to rank 0, and Stdout and Stderr must be safe for concurrent use.
	Debug Debug
}

// Run runs job and returns when its processes are gone. The error is nil if
// every rank succeeded and an [*Error] otherwise. If ctx ends, the job is
// terminated.
//
// While it runs, Run takes the signals that would end or suspend this process
// and passes them on to the ranks. On Linux a first SIGQUIT asks for a report instead.
func Run(ctx context.Context, job Job) error {
	err := run(ctx, job, startProcesses)
	if err == nil {
		return nil
	}
	failure := asError(err)
	if job.JSON && !failure.Reported && job.Stderr != nil { // it never had a supervisor
		_, _ = job.Stderr.Write(endEvent(failure).line()) // there is nowhere else to say it
		failure.Reported = true
	}
	return failure
}

func run(ctx context.Context, job Job, start func(plan, stdio) (processSet, error)) error {
	if err := job.check(); err != nil {
		return &Error{Status: StatusUsage, Err: err}
	}
	var cores [][]int
	if job.Bind {
		allowed, err := allowedCores()
		if err != nil {
			return &Error{Status: StatusUsage, Err: fmt.Errorf("cannot bind ranks to cores: %w", err)}
		}
		cores = divideCores(allowed, job.Ranks)
	}

	// From here on there is something to clean up, so no signal may end this
	// process. With SIGPIPE caught, writing to a closed output is an error.
	signals, sigpipe := make(chan os.Signal, 16), make(chan os.Signal, 1)
	catch(signals, passedOn)
	defer signal.Stop(signals)
	signal.Notify(sigpipe, syscall.SIGPIPE)
	defer signal.Stop(sigpipe)

	debug, err := planDebug(job)
	if err != nil {
		return err
	}
	defer debug.remove()
	prog, err := prepare(ctx, job)
	if err != nil {
		return err
	}
	defer prog.remove()
	if err := debug.accept(prog); err != nil {
		return err
	}

	root, replacer, err := openMeetingPoint(ctx, job)
	if err != nil {
		return fmt.Errorf("cannot open the ranks' meeting point: %w", err)
	}
	defer root.Close()
	info := root.Info()
	monitor, err := bootstrap.NewMonitor(info.Key, job.Ranks)
	if err != nil {
		return err
	}
	defer monitor.Close()
	info.Monitor = monitor.Port()

	stdin, stopInput, err := relayInput(job.rankInput())
	if err != nil {
		return fmt.Errorf("cannot pass the terminal to rank 0: %w", err)
	}
	defer stopInput()
	out, files, err := newOutput(job)
	if err != nil {
		return fmt.Errorf("cannot start %d ranks: %w", job.Ranks, err)
	}
	files.in = stdin

	catch(signals, jobControl)
	c, err := start(plan{
		Program: prog,
		Args:    job.Args,
		Env:     job.environ(bootstrap.FormatID(info.Pack())),
		Ranks:   job.Ranks,
		Replace: job.Replace,
		Cores:   cores,
		Debug:   debug,
	}, files)
	if err != nil || job.Replace == 0 { // a replacement writes where its rank did
		files.closeOutputs()
	}
	if err != nil {
		<-out.finish()
		return err
	}
	reporter, stopReporter := startWaitReporter(monitor, job)
	defer stopReporter()
	session, endSession := startDebugSession(job, debug)
	defer endSession()
	s := supervisor{
		job: job, processes: c, out: out, reporter: reporter, session: session, signals: signals, files: files, replacer: replacer,
		exited: root.Exited, failures: newFailureTracker(monitor.Causes), debugged: slices.Clone(job.Debug.Ranks),
	}
	return s.run(ctx)
}

// catch is signal.Notify, but leaves SIGHUP ignored under nohup, for this
// process and for the ranks that inherit that.
func catch(c chan<- os.Signal, signals []os.Signal) {
	for _, sig := range signals {
		if sig != syscall.SIGHUP || !signal.Ignored(sig) {
			signal.Notify(c, sig)
		}
	}
}

// maxRanks is far more than a machine can run. It keeps a mistyped number from filling memory
// before the system can refuse.
const maxRanks = 1 << 16

// check finds what would otherwise fail in every rank.
func (job Job) check() error {
	switch {
	case job.Program == "":
		return errors.New("no program to run")
	case job.Ranks < 1 || job.Ranks > maxRanks:
		return fmt.Errorf("the number of ranks must be from 1 to %d, not %d", maxRanks, job.Ranks)
	case job.Replace < 0 || job.Replace > maxRanks:
		return fmt.Errorf("the number of replacements must be from 0 to %d, not %d", maxRanks, job.Replace)
	case job.Replace > 0 && job.Debug.on():
		return errors.New("ranks cannot be replaced in a job that is being debugged: leave out --replace or --debug")
	}
	if err := job.Debug.check(job.Ranks); err != nil {
		return err
	}
	var overrides []settings.Override
	for _, entry := range job.Env {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, settings.Prefix) {
			overrides = append(overrides, settings.Override{Name: name, Value: value})
		}
	}
	for _, s := range settings.All() {
		if s.Launcher { // about to be replaced
			overrides = append(overrides, settings.Override{Name: s.Name})
		}
	}
	_, err := settings.Load(overrides...)
	return err
}

// environ returns the environment that all ranks share. It clears TAGWIRE_ROOT, which if
// inherited would be an outer job's.
func (job Job) environ(id string) []string {
	env := slices.Concat(os.Environ(), job.Env, []string{"TAGWIRE_SIZE=" + strconv.Itoa(job.Ranks), "TAGWIRE_ID=" + id, "TAGWIRE_ROOT="})
	if job.Debug.on() {
		env = append(env, "TAGWIRE_DEBUGGER=on")
	}
	return env
}

// rankInput returns what rank 0 is to read, or nil.
func (job Job) rankInput() *os.File {
	if job.Debug.usesTerminal() {
		return nil
	}
	return job.Stdin
}
