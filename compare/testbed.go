package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

//go:embed peers/*.c
var sources embed.FS

// A testbed holds the programs that are measured.
type testbed struct {
	scratch string // what was built for this run
	cache   string // the peers as installed
	cores   []int
	network *network // nil until a case needs it
}

// newTestbed builds tagwire from this tree, and installs and builds what the cases need.
func newTestbed(ctx context.Context, scratch string, cases []testCase) (*testbed, error) {
	cores, err := usableCores()
	if err != nil {
		return nil, err
	}
	if len(cores) < 2 {
		return nil, errors.New("measuring needs two cores")
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	l := &testbed{scratch: scratch, cache: filepath.Join(cache, "tagwire-peers"), cores: cores}
	if err := os.CopyFS(scratch, sources); err != nil {
		return nil, err
	}
	steps := [][]string{
		{"go", "build", "-C", "..", "-o", l.built("tagwire"), "./cmd/tagwire"},
		{"gcc", "-O2", "-pthread", "-o", l.built("floor"), l.built("peers/floor.c")},
	}
	if slices.ContainsFunc(cases, func(c testCase) bool { return c.Kind != againstGo && c.Test != "chat" }) {
		steps = slices.Concat(steps, l.peerSteps("ompi", "openmpi", "ucx"), l.peerSteps("mpich", "mpich"))
	}
	for _, step := range steps {
		if _, err := output(ctx, []string{"CGO_ENABLED=0"}, step...); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// peerSteps returns the commands that install an MPI, if it is missing, and build
// mpibench with it.
func (l *testbed) peerSteps(name string, packages ...string) (steps [][]string) {
	prefix := filepath.Join(l.cache, name)
	if _, err := os.Stat(l.installed(name, "mpiexec")); err != nil {
		steps = append(steps, append([]string{"micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge"}, packages...))
	}
	return append(steps, []string{
		"gcc", "-O2", "-o", l.built(name), l.built("peers/mpibench.c"),
		"-I" + prefix + "/include", "-L" + prefix + "/lib", "-Wl,-rpath," + prefix + "/lib", "-lmpi",
	})
}

func (l *testbed) built(name string) string { return filepath.Join(l.scratch, name) }

func (l *testbed) installed(peer, program string) string {
	return filepath.Join(l.cache, peer, "bin", program)
}

// floor returns the nanoseconds that a cache line now takes between two cores.
func (l *testbed) floor(ctx context.Context) (float64, error) {
	out, err := output(ctx, nil, l.built("floor"))
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(strings.TrimSpace(out), 64)
}

// close removes the network, if there is one.
func (l *testbed) close() {
	if l.network != nil {
		l.network.remove()
	}
}

// measure runs one case. Only a sweep uses sizes, and has its own if they are nil.
func (l *testbed) measure(ctx context.Context, c testCase, sizes []int) (r result, err error) {
	r = result{testCase: c, Unit: c.unit()}
	if c.onNetwork() && l.network == nil {
		l.network, err = newNetwork(ctx)
		if err != nil {
			return r, err
		}
	}
	switch c.Kind {
	case againstPeers:
		r.Values, r.Floor, err = medians(ctx, l.floor, c, l.contenders(c))
		if err == nil {
			r.rank()
		}
	case againstGo:
		r.Values, r.Floor, err = medians(ctx, l.floor, c, l.goContenders(c))
	case bySize:
		r.Curves, r.Floor, err = sweep(ctx, l.floor, l.sweepSeries(c, sizes))
	default:
		err = fmt.Errorf("unknown kind %q", c.Kind)
	}
	return r, err
}
