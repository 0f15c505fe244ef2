package main

import (
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func caseNamed(t *testing.T, name string) testCase {
	t.Helper()
	cases, err := selectCases([]string{name})
	require.NoError(t, err)
	return cases[0]
}

func TestPatterns(t *testing.T) {
	var out strings.Builder
	require.NoError(t, options{list: true, patterns: []string{"go-l*", "*-lat-8"}}.run(t.Context(), &out))
	assert.Equal(t, "shm-lat-8\nnet-lat-8\ntls-lat-8\ngo-lat-8\n", out.String())
	_, err := selectCases([]string{"shm-*", "smh-*"})
	assert.ErrorContains(t, err, `no case matches "smh-*"`)
}

func TestPeersSuitTheCase(t *testing.T) {
	l := &testbed{cores: []int{0, 1}}
	for name, want := range map[string]string{
		"shm-lat-8":          "tagwire ucx ompi mpich ucx-raw",
		"shm-deep-10k":       "tagwire ucx ompi mpich",
		"real-chat-8":        "tagwire channels",
		"net-chat-8":         "tagwire conn-gather",
		"tls-bw-1m":          "tagwire ucx ompi",
		"crowd-allreduce-1m": "tagwire ucx ompi ucx-nocma ompi-nocma",
	} {
		var names []string
		for _, c := range l.contenders(caseNamed(t, name)) {
			names = append(names, c.name)
		}
		assert.Equal(t, want, strings.Join(names, " "), name)
	}
}

func TestContendersTakeTurnsAtEachSizeOfASweep(t *testing.T) {
	var turns []string
	for _, p := range (&testbed{cores: []int{0, 1}}).sweepSeries(caseNamed(t, "sweep-allreduce"), []int{8192, 4, 1, 4}) {
		turns = append(turns, fmt.Sprint(p.size, " ", p.name))
	}
	assert.Equal(t, []string{"4 tagwire", "4 ucx", "4 mpich", "8192 tagwire", "8192 ucx", "8192 ucx-nocma", "8192 mpich"}, turns)
}

func TestParsing(t *testing.T) {
	const out = "a warning\n{\"size\": 8, \"value\": 0.5}\n"
	value, err := parseValue(out, 8)
	require.NoError(t, err)
	assert.InDelta(t, 0.5, value, 0)
	_, err = parseValue(out, 16)
	require.ErrorContains(t, err, "no positive value for size 16")
	_, err = parseValue("a warning\n", 8)
	require.ErrorContains(t, err, "no figure")

	for test, want := range map[string]float64{"lat": 0.3, "rate": 7} {
		value, err := parsePerftest("heading\n 1000 0.1 0.2 0.3 40 50 6000000 7000000\n", test)
		require.NoError(t, err)
		assert.InDelta(t, want, value, 1e-9)
	}
}

func TestSavedResultsAreReportedAgain(t *testing.T) {
	var saved results
	add := func(name string, values map[string]float64) {
		r := result{testCase: caseNamed(t, name), Floor: 70, Values: values}
		r.Goal = min(r.Goal, 1)
		if r.Kind == againstPeers {
			r.rank()
		}
		saved = saved.with(r)
	}
	add("shm-bw-1m", map[string]float64{ours: 1, "ucx": 1})
	add("shm-bw-1m", map[string]float64{ours: 3000, "ucx": 500, "ompi": 2000})
	add("shm-lat-8", map[string]float64{ours: 0.2, "ucx": 0.4, "ucx-raw": 0.1})
	add("go-rate-8", map[string]float64{"grpc-tcp": 1.5, "tagwire-shm": 20})
	saved = saved.with(result{testCase: caseNamed(t, "sweep-lat"), Curves: map[string][]point{
		ours: {{1, 0.1}, {1024, 3}},
	}})
	folder := t.TempDir()
	o := options{load: filepath.Join(folder, "results.json"), plots: folder}
	require.NoError(t, saved.save(o.load))

	var out strings.Builder
	require.EqualError(t, o.run(t.Context(), &out), "shm-lat-8 is at 0.500, under its goal of 1")
	assert.Equal(t, `| Case | tagwire | Best peer | Which | Ratio | Floor |
|---|---|---|---|---|---|
| Latency, 8 B | 0.200 µs | 0.100 µs | bare UCX | 0.50 | 70 ns |
| Bandwidth, 1 MiB | 3.00 GB/s | 2.00 GB/s | Open MPI | 1.50 | 70 ns |

| Between two processes | Rate, 8 B |
|---|---|
| tagwire, shm | 20.0 M/s |
| gRPC stream, TCP | 1.50 M/s |

`, strings.ReplaceAll(out.String(), "`", ""))

	image, err := os.Open(filepath.Join(folder, "sweep-lat.png"))
	require.NoError(t, err)
	defer image.Close()
	_, err = png.Decode(image)
	assert.NoError(t, err)
}
