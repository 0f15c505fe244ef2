package bench

import (
	"context"
	"slices"
)

// A Test is one thing to measure.
type Test struct {
	Name    string
	Summary string
	Sizes   string // the default, for ParseSizes

	pair   bool   // it takes exactly two ranks
	counts string // what a size counts, if not bytes
	unit   string

	// step is what one rank does once.
	step func(context.Context, *trial) error
	// value converts the seconds that a step takes to the test's unit.
	value func(size int, seconds float64) float64
	// prime, if set, loads a receive buffer that the step also sends from.
	prime func(*trial)
	// verify checks what one step has left in a cleared receive buffer.
	verify func(*trial) error
}

var tests = []Test{
	{
		Name: "lat", Summary: "half the round trip of a ping-pong", Sizes: "8..64k", pair: true,
		step: pingPong, verify: verifyExchange, unit: "us", value: halfRoundTrip,
	},
	{
		Name: "echo", Summary: "the same, sending back the bytes just received", Sizes: "8..1M", pair: true,
		step: echo, prime: primeEcho, verify: verifyEcho, unit: "us", value: halfRoundTrip,
	},
	{
		Name: "bw", Summary: "bandwidth with 64 sends in flight (2 above 4 MiB)", Sizes: "1k..64M", pair: true,
		step: stream, verify: verifyOneWay, unit: "MB/s", value: bandwidth,
	},
	{
		Name: "rate", Summary: "the same, in millions of messages a second", Sizes: "8..1k", pair: true,
		step: stream, verify: verifyOneWay, unit: "Mmsg/s", value: messageRate,
	},
	{
		Name: "deep", Summary: "time a message, with SIZE receives matched last first", Sizes: "10,100,1000,10000,100000", pair: true,
		counts: "receives", step: deep, verify: verifyOneWay, unit: "us", value: timeEach,
	},
}

// Tests returns every test, in the order for a listing.
func Tests() []Test { return slices.Clone(tests) }

// Lookup returns the test that has a name.
func Lookup(name string) (Test, bool) {
	i := slices.IndexFunc(tests, func(t Test) bool { return t.Name == name })
	if i < 0 {
		return Test{}, false
	}
	return tests[i], true
}

func halfRoundTrip(_ int, seconds float64) float64 { return seconds * 1e6 / 2 }

func timeEach(count int, seconds float64) float64 { return seconds * 1e6 / float64(count) }

func messageRate(size int, seconds float64) float64 { return float64(window(size)) / seconds / 1e6 }

func bandwidth(size int, seconds float64) float64 { return float64(size) * messageRate(size, seconds) }
