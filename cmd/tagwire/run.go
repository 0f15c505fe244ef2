package main

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tagwire/tagwire/cmd/tagwire/internal/launch"
	"github.com/tagwire/tagwire/internal/settings"
)

const runHelp = `Run N ranks of a program on this machine.

PROGRAM is an executable (a path, or a name on PATH) or a Go main package (a
directory, a .go file or an import path), which is built once. Whatever follows
it goes to the program untouched. Each rank finds the others through
TAGWIRE_RANK, TAGWIRE_SIZE, TAGWIRE_LOCAL_RANK and TAGWIRE_ID.

With --bind, a rank that has a single core gets GOMAXPROCS=2 unless that is set,
so that one goroutine that computes does not hold up the rank's others.

Rank 0 gets standard input. What is typed while it is not reading is left for the
shell. The ranks' lines of output are kept whole and apart.

When a rank fails, the others get a second to exit by themselves, then SIGTERM,
and after the grace SIGKILL. Signals are passed on to the ranks; SIGTERM starts
the grace, and a second Ctrl-C kills at once. On Linux no process of the job
outlives the launcher, even if that is killed. It warns where an emulator keeps
it from making sure of that.

With --replace N, a rank that fails after start-up is started again, up to N
times in all, while the others go on. The replacement has the same environment
and calls Init as usual; the others take it in with Shrink and Restore. The
failure then no longer counts, so the job can end with status 0.

To learn who waits for whom in a job that is stuck, press Ctrl-\ or send SIGQUIT
(Linux), or give --report-after. The job goes on. A second SIGQUIT within five
seconds is passed on, and Go programs then print their stacks and exit.

With --debug, one rank runs under Delve (dlv), which gets the terminal, and the
others wait for it without a time limit. Ctrl-C then halts that rank, and the
job lasts until you quit Delve. With --debug-port as well, Delve listens there
for an editor or "dlv connect", and --debug may name several ranks, which take
the ports that follow.

With --json, the launcher's own lines on standard error are JSON objects, one a
line, whose first name is "tagwire": a "report" of who waits for whom, a rank's
"failure", and last the job's "end". The ranks' output is left as it is.

The exit status is that of the first rank to fail, or 128 plus the number of the
signal that killed it. If that rank's errors name another, which then fails too,
the other is blamed instead; the ranks get up to five seconds for that to show.
The status is 127 if PROGRAM was not found, 126 if it could not be built or
executed, and 2 for a bad flag or setting.`

func newRunCommand() *cobra.Command {
	job := launch.Job{Stdin: os.Stdin, Grace: launch.DefaultGrace}
	cmd := &cobra.Command{
		Use:   "run -n N [flags] PROGRAM [ARG...]",
		Short: "Run the ranks of a job on this machine",
		Long:  runHelp,
		Example: `  tagwire run -n 4 ./examples/jacobi
  tagwire run -n 8 --bind --label ./solver -steps 100
  tagwire run -n 4 --replace 2 ./examples/training -kill 1
  tagwire run -n 4 --report-after 30s ./solver
  tagwire run -n 4 --debug 2 ./solver
  tagwire run -n 4 --json ./solver 2>&1 | grep '^{"tagwire":'
  TAGWIRE_LANES=tcp tagwire run -n 2 main.go`,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) == 0:
				return usageError(cmd, "no program to run")
			case job.Ranks == 0:
				return usageError(cmd, "give the number of ranks before the program: %s -n 4 %s", cmd.CommandPath(), args[0])
			}
			job.Program, job.Args = args[0], args[1:]
			job.Stdout, job.Stderr = cmd.OutOrStdout(), cmd.ErrOrStderr()
			return launch.Run(cmd.Context(), job)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false) // flags after PROGRAM are its own
	flags.VarP((*ranksFlag)(&job.Ranks), "ranks", "n", "the number of ranks")
	flags.BoolVar(&job.Label, "label", false, `begin each line of output with "[rank] "`)
	flags.BoolVar(&job.Bind, "bind", false, "bind each rank to its own share of the cores (Linux)")
	flags.BoolVar(&job.KeepGoing, "keep-going", false, "let the other ranks go on when one fails")
	flags.IntVar(&job.Replace, "replace", 0, "start up to `N` replacements for ranks that fail")
	flags.BoolVar(&job.JSON, "json", false, "print the launcher's own lines as JSON objects")
	flags.Var((*durationFlag)(&job.Grace), "grace", "the time between SIGTERM and SIGKILL")
	flags.Var((*durationFlag)(&job.ReportAfter), "report-after", "say who waits for whom once an operation has waited this long; 0 for never")
	flags.Var((*debugRanksFlag)(&job.Debug), "debug", "run this rank under Delve, while the others wait for it")
	flags.Var((*debugPortFlag)(&job.Debug), "debug-port", "have Delve listen on this port of 127.0.0.1; 0 for any")
	completeFlag(cmd, "replace", func([]string) []string { return []string{"1", "2", "4"} })
	return cmd
}

// ranksFlag is a positive decimal number, or 0 until it is set.
type ranksFlag int

func (r *ranksFlag) Set(text string) error {
	if text == "p" { // how "-np 4" is parsed
		return errors.New("write -n, not -np")
	}
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < 1 {
		return errors.New("want a number of ranks, 1 or more")
	}
	*r = ranksFlag(n)
	return nil
}

func (r *ranksFlag) String() string { return strconv.Itoa(int(*r)) }

func (*ranksFlag) Type() string { return "N" }

// durationFlag is a duration that is spelled as in the settings.
type durationFlag time.Duration

func (d *durationFlag) Set(text string) error {
	v, err := settings.ParseDuration(text)
	*d = durationFlag(v)
	return err
}

func (d *durationFlag) String() string { return time.Duration(*d).String() }

func (*durationFlag) Type() string { return "DURATION" }
