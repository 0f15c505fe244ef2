package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tagwire/tagwire/internal/bench"
	"github.com/tagwire/tagwire/tl"
)

const benchHelp = `Measure messaging and collectives between processes on this machine.

Tests, with their default sizes:
%s
The ranks use the same calls and settings as any program. On Linux each is bound
to cores of its own, if there are enough, except in chat. A figure is the median
of five rounds of 20 to 40 ms after a warm-up, each timed by its slowest rank.
The data is checked outside the timed part.

The collectives take any number of ranks, and the other tests two. Their columns
are those of nccl-tests: count is in elements, of one rank's block where there are
blocks; algbw is size over time; busbw is that times 2(n-1)/n for allreduce, 1 for
bcast and (n-1)/n for the rest. Any wrong element makes the command fail.

With --mem cuda the ranks take the visible GPUs in turn, so CUDA_VISIBLE_DEVICES
chooses them. Naming a lane then sends everything through the host and that lane.
The tests fresh, halo, column and chat, and those from put to amrate, take only
the host's memory.

In sizes, k, M and G are powers of 1024, and a range such as 8..1M stands for the
powers of two in it. In results, MB and GB are powers of 1000.

A terminal shows which size is being measured, unless --json is given. The exit
status is 1 if a rank fails, and 2 for a bad flag or setting.`

// benchFlags holds the flags of "tagwire bench". The ranks get the same ones.
type benchFlags struct {
	ranks      int
	lane       string
	sizes      string
	memory     string
	algorithm  string
	json       bool
	cpuProfile string
	asRank     bool
}

func newBenchCommand() *cobra.Command {
	var listing strings.Builder
	for _, t := range bench.Tests() {
		fmt.Fprintf(&listing, "  %-13s %s [%s]\n", t.Name, t.Summary, t.Sizes)
	}
	f := benchFlags{ranks: 2}
	cmd := &cobra.Command{
		Use:   "bench TEST [flags]",
		Short: "Measure latency, bandwidth, message rate and collectives",
		Long:  fmt.Sprintf(benchHelp, &listing),
		Example: `  tagwire bench lat
  tagwire bench bw --sizes 64k..16M --mem shared
  tagwire bench rate --lane tcp --sizes 8,256 --json
  tagwire bench allreduce -n 4 --sizes 1k..16M --algorithm ring
  tagwire bench bw --mem cuda --sizes 1M..256M`,
		Args: oneBenchTest,
		RunE: func(cmd *cobra.Command, args []string) error {
			plan, err := f.plan(args[0], cmd.Flags().Changed("sizes"))
			switch {
			case err != nil:
				return usageError(cmd, "%v", err)
			case f.asRank:
				return f.runRank(cmd.Context(), plan, cmd.OutOrStdout())
			}
			return f.launch(cmd, plan)
		},
	}
	flags := cmd.Flags()
	flags.VarP((*ranksFlag)(&f.ranks), "ranks", "n", "the number of ranks")
	flags.StringVar(&f.lane, "lane", "", "the `LANE` to use: "+strings.Join(benchLanes(), ", ")+" (default: the best that works)")
	flags.StringVar(&f.sizes, "sizes", "", "a `LIST` of sizes and ranges, such as 0,100,4k..1M")
	flags.StringVar(&f.memory, "mem", string(bench.Heap), "the `KIND` of buffers: heap (make), shared (mem.Alloc) or cuda (on a GPU)")
	flags.StringVar(&f.algorithm, "algorithm", "", "the `NAME` of the algorithm for a collective, such as ring (default: as for any program)")
	flags.BoolVar(&f.json, "json", false, "print one JSON object a line")
	flags.StringVar(&f.cpuProfile, "cpuprofile", "", "write each rank's CPU profile to `PREFIX`.RANK.prof")
	addAsRankFlag(cmd, &f.asRank)
	addBenchCompletion(cmd)
	return cmd
}

func benchNames() (names []string) {
	for _, t := range bench.Tests() {
		names = append(names, t.Name)
	}
	return names
}

// benchLanes returns the lanes that carry frames to other processes.
func benchLanes() (names []string) {
	for _, d := range tl.Drivers() {
		if d.Name != "self" && d.Name != "cuda" {
			names = append(names, d.Name)
		}
	}
	return names
}

func oneBenchTest(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return usageError(cmd, "name a test: %s", strings.Join(benchNames(), ", "))
	}
	return noArgs(cmd, args[1:])
}

// plan turns the command line into a plan that has been checked.
func (f benchFlags) plan(name string, sizesGiven bool) (bench.Plan, error) {
	test, ok := bench.Lookup(strings.ToLower(name))
	if !ok {
		return bench.Plan{}, notOneOf("test", name, benchNames())
	}
	lane := strings.ToLower(f.lane)
	if lane != "" && !slices.Contains(benchLanes(), lane) {
		return bench.Plan{}, notOneOf("lane between processes", f.lane, benchLanes())
	}
	if !sizesGiven {
		f.sizes = test.Sizes
	}
	sizes, err := bench.ParseSizes(f.sizes)
	if err != nil {
		return bench.Plan{}, err
	}
	plan := bench.Plan{
		Test: test, Ranks: f.ranks, Lane: lane, Memory: bench.Memory(strings.ToLower(f.memory)),
		Sizes: sizes, Algorithm: f.algorithm,
	}
	return plan, plan.Check()
}
