package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/pprof"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/bench"
)

// runRank is one rank of "tagwire bench". Its results go to the launcher, which presents them.
func (f benchFlags) runRank(ctx context.Context, plan bench.Plan, stdout io.Writer) error {
	// Real programs pass contexts that can be cancelled, so the figures should include that
	// cost.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var opts []collectives.Option
	if plan.Lane != "" {
		opts = append(opts, collectives.WithLanes(plan.Lane))
	}
	comm, err := collectives.Init(ctx, opts...)
	if err != nil {
		return err
	}
	err = profiled(f.cpuProfile, comm.Rank(), func() error { return bench.Run(ctx, comm, plan, bench.JSON(stdout)) })
	if err != nil {
		comm.Abort(err)
		return err
	}
	return comm.Close(ctx)
}

// profiled calls run, and writes a CPU profile of it unless prefix is empty.
func profiled(prefix string, rank int, run func() error) (err error) {
	if prefix == "" {
		return run()
	}
	file, err := os.Create(fmt.Sprintf("%s.%d.prof", prefix, rank))
	if err != nil {
		return fmt.Errorf("cannot write the profile: %w", err)
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return run()
}
