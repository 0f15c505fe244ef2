package bench

import (
	"context"
	"slices"

	"github.com/tagwire/tagwire/internal/schedule"
)

// A Test is one thing to measure.
type Test struct {
	Name    string
	Summary string
	Sizes   string // the default, for ParseSizes

	counts   string // what a size counts, if not bytes
	unit     string
	floats   bool // the step uses the trial's terms and sums, though it is no reduction
	hostOnly bool // it cannot use CUDA memory

	// setUp, if set, prepares the trial for its steps. tearDown follows the check of their data.
	setUp func(context.Context, *trial) (tearDown func() error, err error)
	// step is what one rank does once.
	step func(context.Context, *trial) error
	// concurrent, if set, is timed in place of step. It runs a number of steps on each of
	// many goroutines.
	concurrent func(ctx context.Context, t *trial, steps int) error
	// around, if set, calls run, which does all the timed rounds.
	around func(ctx context.Context, t *trial, run func() error) error
	// value converts the seconds that a step takes to the test's unit.
	value func(size int, seconds float64) float64
	// prime, if set, loads a buffer that the step both sends from and receives into.
	prime func(*trial)

	// A test has one of these two. verify checks what one step has left in a cleared receive
	// buffer; a test that has it takes exactly two ranks.
	verify     func(*trial) error
	collective *collective
}

var tests = []Test{
	{
		Name: "lat", Summary: "half the round trip of a ping-pong", Sizes: "8..64k",
		step: pingPong, verify: verifyExchange, unit: "us", value: halfRoundTrip,
	},
	{
		Name: "echo", Summary: "the same, sending back the bytes just received", Sizes: "8..1M",
		step: echo, prime: primeEcho, verify: verifyEcho, unit: "us", value: halfRoundTrip,
	},
	{
		Name: "listen", Summary: "lat while a receive from any source stays posted", Sizes: "8..64k",
		step: pingPong, around: whileListening, verify: verifyExchange, unit: "us", value: halfRoundTrip,
	},
	{
		Name: "fresh", Summary: "lat, writing what is sent and reading what arrives", Sizes: "8..1M",
		step: fresh, hostOnly: true, verify: verifyExchange, unit: "us", value: halfRoundTrip,
	},
	{
		Name: "halo", Summary: "six faces each way at once; SIZE is all six", Sizes: "384,6k,48k,384k",
		step: halo, hostOnly: true, verify: verifyHalo, unit: "us", value: microseconds,
	},
	{
		Name: "column", Summary: "every eighth float32 of SIZE bytes, each way at once", Sizes: "4k..4M",
		step: column, floats: true, hostOnly: true, verify: verifyColumn, unit: "us", value: microseconds,
	},
	{
		Name: "chat", Summary: "rate of 64 goroutines a side, each in a ping-pong", Sizes: "8..1k",
		step: chatOnce, concurrent: chat, hostOnly: true, verify: verifyChat, unit: "Mmsg/s", value: chatRate,
	},
	{
		Name: "bw", Summary: "bandwidth with 64 sends in flight (2 above 4 MiB)", Sizes: "1k..64M",
		step: stream, verify: verifyOneWay, unit: "MB/s", value: bandwidth,
	},
	{
		Name: "rate", Summary: "the same, in millions of messages a second", Sizes: "8..1k",
		step: stream, verify: verifyOneWay, unit: "Mmsg/s", value: messageRate,
	},
	{
		Name: "deep", Summary: "time a message, with SIZE receives matched last first", Sizes: "10,100,1000,10000,100000",
		counts: "receives", step: deep, verify: verifyOneWay, unit: "us", value: timeEach,
	},
	{
		Name: "put", Summary: "half the round trip of a ping-pong by puts with a signal", Sizes: "8..64k",
		step: putPingPong, setUp: openRegions, hostOnly: true, verify: verifyExchange, unit: "us", value: halfRoundTrip,
	},
	{
		Name: "get", Summary: "one get from the other rank's memory", Sizes: "8..64k",
		step: get, setUp: openRegions, prime: primeGet, hostOnly: true, verify: verifyGet, unit: "us", value: microseconds,
	},
	{
		Name: "fadd", Summary: "one fetch-and-add of 8 bytes, whatever SIZE is", Sizes: "8",
		step: fetchAdd, setUp: openRegions, hostOnly: true, verify: verifyFetchAdd, unit: "us", value: microseconds,
	},
	{
		Name: "putbw", Summary: "bandwidth of 64 puts (2 above 4 MiB) and a flush", Sizes: "1k..64M",
		step: putStream, setUp: openRegions, hostOnly: true, verify: verifyOneWay, unit: "MB/s", value: bandwidth,
	},
	{
		Name: "am", Summary: "lat, by active messages to an inline handler", Sizes: "8..64k",
		step: activePingPong, setUp: registerHandler, hostOnly: true, verify: verifyExchange, unit: "us", value: halfRoundTrip,
	},
	{
		Name: "amrate", Summary: "rate, by active messages to an inline handler", Sizes: "8..1k",
		step: activeStream, setUp: registerHandler, hostOnly: true, verify: verifyOneWay, unit: "Mmsg/s", value: messageRate,
	},
	{
		Name: "allreduce", Summary: "float32 sum, out of place", Sizes: "8..64M",
		step: allReduce, unit: "us", value: microseconds,
		collective: &collective{kind: schedule.AllReduce, reduces: true, bus: busOthersTwice, wrong: wrongAllReduce},
	},
	{
		Name: "bcast", Summary: "broadcast, from each rank in turn", Sizes: "8..64M",
		step: broadcast, prime: primeBroadcast, unit: "us", value: microseconds,
		collective: &collective{kind: schedule.Broadcast, bus: busWhole, wrong: wrongBroadcast},
	},
	{
		Name: "allgather", Summary: "SIZE is the whole output", Sizes: "64..64M",
		step: allGather, unit: "us", value: microseconds,
		collective: &collective{kind: schedule.AllGather, blocks: true, bus: busOthers, wrong: wrongAllGather},
	},
	{
		Name: "reducescatter", Summary: "float32 sum, out of place; SIZE is the input", Sizes: "64..64M",
		step: reduceScatter, unit: "us", value: microseconds,
		collective: &collective{kind: schedule.ReduceScatter, reduces: true, blocks: true, bus: busOthers, wrong: wrongReduceScatter},
	},
	{
		Name: "alltoall", Summary: "SIZE is the whole output", Sizes: "64..64M",
		step: allToAll, unit: "us", value: microseconds,
		collective: &collective{kind: schedule.AllToAll, blocks: true, bus: busOthers, wrong: wrongAllToAll},
	},
	{
		Name: "barrier", Summary: "moves no data, whatever SIZE is", Sizes: "0",
		step: barrier, unit: "us", value: microseconds,
		collective: &collective{kind: schedule.Barrier},
	},
}

// Tests returns every test, in the order for a listing.
func Tests() []Test { return slices.Clone(tests) }

// Lookup returns the test that has a name. A collective may also be spelled as in TAGWIRE_ALGORITHM.
func Lookup(name string) (Test, bool) {
	kind, err := schedule.ParseKind(name)
	i := slices.IndexFunc(tests, func(t Test) bool {
		return t.Name == name || err == nil && t.collective != nil && t.collective.kind == kind
	})
	if i < 0 {
		return Test{}, false
	}
	return tests[i], true
}

// Concurrent reports whether a rank runs many goroutines, and so should keep every core.
func (t Test) Concurrent() bool { return t.concurrent != nil }

// bufferSize returns the bytes in each of a rank's two buffers.
func (t Test) bufferSize(size int) int {
	if t.Concurrent() {
		return chatters * chatStride(size)
	}
	return size
}

func chatRate(_ int, seconds float64) float64 { return 2 * chatters / seconds / 1e6 }

func microseconds(_ int, seconds float64) float64 { return seconds * 1e6 }

func halfRoundTrip(_ int, seconds float64) float64 { return seconds * 1e6 / 2 }

func timeEach(count int, seconds float64) float64 { return seconds * 1e6 / float64(count) }

func messageRate(size int, seconds float64) float64 { return float64(window(size)) / seconds / 1e6 }

func bandwidth(size int, seconds float64) float64 { return float64(size) * messageRate(size, seconds) }
