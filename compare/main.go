package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/tagwire/tagwire/internal/bench"
)

const usage = `Usage: go run -C compare . [flags] [PATTERN...]

Measures the cases whose names match a shell pattern, or all of them:

  shm-*, coll-*, crowd-*, real-*  beside UCX, Open MPI and MPICH, as in cases.tsv
  net-*, tls-*                    the same between two network namespaces; needs root
  sweep-*                         by size, drawn as plots
  go-*                            beside gRPC streams and a plain net.Conn

The peers of chat are Go's channels, and a net.Conn that gathers writes. In tls-*
only tagwire encrypts. A line for each case goes to standard error as it ends, and
Markdown tables to standard output at the end.

A ratio above 1 means that tagwire is faster. The exit status is 1 if a case is under
its goal or could not be measured. The peers need gcc and micromamba, and are installed
from conda-forge into the user's cache on first use. Paths start from compare/.

`

type options struct {
	patterns   []string
	sizes      string
	save, load string
	plots      string
	json, list bool
}

func main() {
	if err := start(); err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func start() error {
	if job, ok := os.LookupEnv(serveVariable); ok {
		return serve(job)
	}
	if job, ok := os.LookupEnv(chatVariable); ok {
		return chatSide(job)
	}
	var o options
	pflag.BoolVar(&o.list, "list", false, "print the names of the cases")
	pflag.BoolVar(&o.json, "json", false, "print one JSON object a case")
	pflag.StringVar(&o.save, "save", "", "keep the results in `FILE`, along with those of other cases that it holds")
	pflag.StringVar(&o.load, "load", "", "measure nothing: print Markdown tables and draw the plots from `FILE`")
	pflag.StringVar(&o.plots, "plots", filepath.Join("..", "docs"), "the `FOLDER` for plots")
	pflag.StringVar(&o.sizes, "sizes", "", "the `LIST` of sizes for sweeps (default: five or six for each)")
	pflag.Usage = func() { fmt.Fprint(os.Stderr, usage, pflag.CommandLine.FlagUsages()) }
	pflag.Parse()
	o.patterns = pflag.Args()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return o.run(ctx, os.Stdout)
}

func (o options) run(ctx context.Context, out io.Writer) error {
	cases, err := selectCases(o.patterns)
	switch {
	case err != nil:
		return err
	case o.list:
		for _, c := range cases {
			fmt.Fprintln(out, c.Name)
		}
		return nil
	case o.load != "" && o.save != "":
		return errors.New("--load measures nothing, so there is nothing for --save to keep")
	case o.load != "":
		return o.replay(cases, out)
	}
	return o.measure(ctx, cases, out)
}

// replay reports what an earlier run saved.
func (o options) replay(cases []testCase, out io.Writer) error {
	saved, err := loadResults(o.load)
	if err != nil {
		return err
	}
	results := saved.of(cases)
	if len(results) == 0 {
		return fmt.Errorf("%s holds none of these cases", o.load)
	}
	var faults []error
	for _, r := range results {
		if o.json {
			faults = append(faults, r.writeJSON(out))
		}
		faults = append(faults, r.draw(o.plots), r.shortfall())
	}
	if !o.json {
		writeMarkdown(out, results)
	}
	return errors.Join(faults...)
}

// measure reports and saves each case as it ends, and carries on past one that fails.
func (o options) measure(ctx context.Context, cases []testCase, out io.Writer) (err error) {
	var sizes []int
	if o.sizes != "" {
		sizes, err = bench.ParseSizes(o.sizes)
		if err != nil {
			return err
		}
	}
	var saved results
	if o.save != "" {
		saved, err = loadResults(o.save)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		if err := saved.save(o.save); err != nil { // a bad path fails now, not after measuring
			return err
		}
	}
	scratch, err := os.MkdirTemp("", "compare")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch) //nolint:errcheck // nothing in it is of value
	l, err := newTestbed(ctx, scratch, cases)
	if err != nil {
		return err
	}
	defer l.close()

	var faults []error
	var measured results
	for _, c := range cases {
		r, err := l.measure(ctx, c, sizes)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			fmt.Fprintf(os.Stderr, "%-25s not measured\n", c.Name)
			faults = append(faults, fmt.Errorf("%s was not measured: %w", c.Name, err))
			continue
		}
		if o.json {
			faults = append(faults, r.writeJSON(out))
		} else {
			r.writeText(os.Stderr)
		}
		measured = append(measured, r)
		if o.save != "" {
			saved = saved.with(r)
			faults = append(faults, saved.save(o.save))
		}
		faults = append(faults, r.draw(o.plots), r.shortfall())
	}
	if !o.json {
		writeMarkdown(out, measured)
	}
	return errors.Join(faults...)
}
