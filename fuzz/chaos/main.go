package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	_ "github.com/tagwire/tagwire/tl/quic" // some rounds use it
	"github.com/tagwire/tagwire/worker"
)

func main() {
	var err error
	if text := os.Getenv(orderVariable); text != "" {
		err = playRank(text)
	} else {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = run(ctx, os.Args[1:], os.Stdout)
		stop()
	}
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

const defaultNetwork = 50

type options struct {
	rounds, parallel int
	network          int // the percentage of rounds that use namespaces
	seed             uint64
	lane             string
	patience         time.Duration
	verbose          bool
}

func parse(args []string, out io.Writer) (o options, err error) {
	flags := flag.NewFlagSet("chaos", flag.ContinueOnError)
	flags.SetOutput(out)
	flags.IntVar(&o.rounds, "rounds", 20, "how many rounds to play")
	flags.IntVar(&o.parallel, "parallel", 4, "how many to play at a time")
	flags.Uint64Var(&o.seed, "seed", uint64(rand.Uint32()), "the first round's seed, random unless given; each further round adds one")
	flags.StringVar(&o.lane, "lane", "", "the lane to use (by default the seed chooses)")
	flags.IntVar(&o.network, "network", defaultNetwork, "the percentage of rounds that have several hosts and faults between them; those need root")
	flags.DurationVar(&o.patience, "patience", time.Minute, "how long a round may go without progress")
	flags.BoolVar(&o.verbose, "v", false, "describe the rounds that pass too")
	switch err := flags.Parse(args); {
	case err != nil:
		return o, err
	case flags.NArg() > 0:
		return o, fmt.Errorf("%q is not a flag", flags.Arg(0))
	case o.rounds < 1 || o.parallel < 1 || o.patience <= 0:
		return o, errors.New("-rounds, -parallel and -patience must be positive")
	case o.network < 0 || o.network > 100:
		return o, errors.New("-network must be from 0 to 100")
	case o.lane != "":
		return o, checkLane(o.lane)
	}
	return o, nil
}

func checkLane(name string) error {
	w, err := worker.New(worker.WithLanes(name))
	if err != nil {
		return fmt.Errorf("-lane: %w", err)
	}
	return w.Close(context.Background())
}

// run plays the rounds that args ask for, and returns an error unless all pass.
func run(ctx context.Context, args []string, out io.Writer) error {
	o, err := parse(args, out)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var (
		begun, skipped atomic.Int64
		noNetwork      = sync.OnceValue(checkNetwork)
		players        sync.WaitGroup
		records        = make(chan record)
	)
	for range min(o.parallel, o.rounds) {
		players.Go(func() {
			for n := begun.Add(1); n <= int64(o.rounds); n = begun.Add(1) {
				p := newPlan(o.seed+uint64(n-1), o)
				if p.Hosts != nil && noNetwork() != nil {
					skipped.Add(1)
					continue
				}
				r, err := play(ctx, p)
				if err != nil {
					stop(err)
					return
				}
				records <- r
			}
		})
	}
	go func() {
		players.Wait()
		close(records)
	}()

	total := newSummary(o.seed)
	for r := range records {
		faults := r.judge()
		total.add(r, len(faults) > 0)
		if len(faults) > 0 {
			fmt.Fprintf(out, "FAIL seed %d\n%s\n\n%v\nTo repeat: %s\n\n", r.plan.Seed, strings.Join(faults, "\n"), r, o.command(r.plan.Seed))
		} else if o.verbose {
			fmt.Fprintf(out, "ok seed %d\n%v\n", r.plan.Seed, r)
		}
	}
	total.print(out)
	if skipped.Load() > 0 {
		fmt.Fprintf(out, "%d more rounds were skipped: %v\n", skipped.Load(), noNetwork())
	}
	if total.failures > 0 {
		return fmt.Errorf("%d of %d rounds failed", total.failures, total.rounds)
	}
	return context.Cause(ctx)
}

// command returns the command that plays one round again.
func (o options) command(seed uint64) string {
	command := fmt.Sprint("go run ./fuzz/chaos -rounds 1 -seed ", seed)
	if o.lane != "" {
		command += fmt.Sprintf(" -lane %q", o.lane)
	}
	if o.network != defaultNetwork {
		command += fmt.Sprint(" -network ", o.network)
	}
	return command
}
