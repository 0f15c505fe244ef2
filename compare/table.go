package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tagwire/tagwire/internal/settings"
)

// A label is how tables and plots call a contender.
type label struct{ name, text string }

// labels is in the order of tables and legends.
var labels = []label{
	{ours, "tagwire"},
	{"ucx", "UCX"},
	{"ucx-nocma", "UCX, no CMA"},
	{"ompi", "Open MPI"},
	{"ompi-nocma", "Open MPI, no CMA"},
	{"mpich", "MPICH"},
	{"ucx-raw", "bare UCX"},
	{"channels", "Go channels, one process"},
	{"conn-gather", "net.Conn, gathered writes"},
	{"tagwire-shm", "tagwire, `shm`"},
	{"tagwire-tcp", "tagwire, `tcp`"},
	{"conn-unix", "net.Conn, Unix socket"},
	{"conn-tcp", "net.Conn, TCP"},
	{"grpc-unix", "gRPC stream, Unix socket"},
	{"grpc-tcp", "gRPC stream, TCP"},
}

var testTitles = map[string]string{
	"lat": "Latency", "echo": "Echo", "rate": "Rate", "bw": "Bandwidth",
	"listen": "Latency with a receive posted", "fresh": "Latency of fresh data", "halo": "Halo of six faces",
	"column": "Strided column", "chat": "64 goroutines a side",
	"allreduce": "AllReduce", "bcast": "Broadcast", "allgather": "AllGather",
	"reducescatter": "ReduceScatter", "alltoall": "AllToAll",
}

// labelsIn returns the labels of the contenders that have an entry.
func labelsIn[V any](entries map[string]V) []label {
	return slices.DeleteFunc(slices.Clone(labels), func(l label) bool {
		_, ok := entries[l.name]
		return !ok
	})
}

func (c testCase) title() string {
	title := cmp.Or(testTitles[c.Test], c.Test) + ", " + settings.FormatSize(c.Size)
	if c.Test == "deep" {
		title = fmt.Sprintf("A match among %d receives", c.Size)
	}
	if c.Memory != "heap" {
		title += ", " + c.Memory
	}
	switch c.Lane {
	case "tcp":
		title += ", `tcp`"
	case "tls":
		title += ", `tcp` with TLS (the peer has none)"
	}
	if c.Ranks != 2 {
		title += fmt.Sprintf(", %d ranks", c.Ranks)
	}
	return title
}

// digits writes a positive number to three significant digits, with no exponent.
func digits(x float64) string {
	return strconv.FormatFloat(x, 'f', max(0, 2-int(math.Floor(math.Log10(x)))), 64)
}

// quantity writes a value in the unit that suits it.
func (c testCase) quantity(value float64) string {
	switch unit := c.unit(); {
	case unit == "Mmsg/s":
		return digits(value) + " M/s"
	case unit == "MB/s" && value >= 1000:
		return digits(value/1000) + " GB/s"
	case unit == "MB/s":
		return digits(value) + " MB/s"
	case value >= 1000:
		return digits(value/1000) + " ms"
	}
	return digits(value) + " µs"
}

// writeText prints a result for somebody who is watching.
func (r result) writeText(out io.Writer) {
	fmt.Fprintf(out, "%-25s floor %3.0f ns", r.Name, r.Floor)
	if r.Kind == againstPeers {
		fmt.Fprintf(out, "  %6.2fx %-11s  goal %-4g", r.Ratio, r.Best, r.Goal)
	}
	for _, l := range labelsIn(r.Values) {
		fmt.Fprintf(out, "  %s %s", l.name, r.quantity(r.Values[l.name]))
	}
	fmt.Fprintln(out)
	if r.Kind == bySize {
		r.writeCurves(out)
	}
}

func (r result) writeCurves(out io.Writer) {
	fmt.Fprintf(out, "%12s", "size")
	for _, l := range labelsIn(r.Curves) {
		fmt.Fprintf(out, "%12s ", l.name)
	}
	fmt.Fprintln(out)
	for _, row := range r.Curves[ours] {
		fmt.Fprintf(out, "%12s", settings.FormatSize(row.Size))
		for _, l := range labelsIn(r.Curves) {
			curve, cell := r.Curves[l.name], ""
			if i := slices.IndexFunc(curve, func(p point) bool { return p.Size == row.Size }); i >= 0 {
				cell = r.quantity(curve[i].Value)
			}
			fmt.Fprintf(out, "%12s ", cell)
		}
		fmt.Fprintln(out)
	}
}

// writeMarkdown prints the table against the peers and the table against Go's usual means.
func writeMarkdown(out io.Writer, rs results) {
	peers := [][]string{{"Case", "tagwire", "Best peer", "Which", "Ratio", "Floor"}}
	var goResults results
	goNames := make(map[string]float64)
	for _, r := range rs {
		switch r.Kind {
		case againstPeers:
			best := r.Best
			if i := slices.IndexFunc(labels, func(l label) bool { return l.name == best }); i >= 0 {
				best = labels[i].text
			}
			peers = append(peers, []string{
				r.title(), r.quantity(r.Values[ours]), r.quantity(r.Values[r.Best]), best, fmt.Sprintf("%.2f", r.Ratio), fmt.Sprintf("%.0f ns", r.Floor),
			})
		case againstGo:
			goResults = append(goResults, r)
			maps.Copy(goNames, r.Values)
		}
	}
	writeTable(out, peers)

	others := [][]string{{"Between two processes"}}
	for _, r := range goResults {
		others[0] = append(others[0], r.title())
	}
	for _, l := range labelsIn(goNames) {
		row := []string{l.text}
		for _, r := range goResults {
			row = append(row, r.quantity(r.Values[l.name]))
		}
		others = append(others, row)
	}
	writeTable(out, others)
}

// writeTable prints a heading and its rows, if there are any.
func writeTable(out io.Writer, rows [][]string) {
	if len(rows) == 1 {
		return
	}
	for i, row := range rows {
		fmt.Fprintf(out, "| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			fmt.Fprintf(out, "|%s\n", strings.Repeat("---|", len(row)))
		}
	}
	fmt.Fprintln(out)
}
