package main

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
)

// perftest measures UCX with no MPI above it: its best case for small messages.
func (l *testbed) perftest(ctx context.Context, c testCase, size int) (float64, error) {
	transports, host, count := "sm,self", "127.0.0.1", min(1_000_000, max(1, 2<<30/size))
	on := func(_ int, words ...string) []string { return words }
	if c.onNetwork() {
		transports, host, count, on = "tcp", addresses[0], min(count, 30_000), l.network.on
	}
	test := "tag_lat"
	if c.Test == "rate" {
		test = "tag_bw"
	}
	port, err := freePort()
	if err != nil {
		return 0, err
	}
	tool, env := l.installed("ompi", "ucx_perftest"), slices.Concat(peerEnv(c), []string{"UCX_TLS=" + transports})

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	server := command(ctx, env, on(0, tool, "-p", port, "-c", strconv.Itoa(l.cores[0]))...)
	if err := server.Start(); err != nil {
		return 0, err
	}
	time.Sleep(250 * time.Millisecond) // it takes one client, so its port cannot be probed
	out, err := output(ctx, env, on(1, tool, host, "-p", port, "-c", strconv.Itoa(l.cores[1]),
		"-f", "-s", strconv.Itoa(size), "-n", strconv.Itoa(count), "-w", strconv.Itoa(1+count/100), "-t", test)...)
	stop()
	_ = server.Wait() // killed, unless it had ended
	if err != nil {
		return 0, err
	}
	return parsePerftest(out, c.Test)
}

// parsePerftest reads the overall latency or message rate from the last line.
func parsePerftest(out, test string) (float64, error) {
	out = strings.TrimSpace(out)
	columns := strings.Fields(out[strings.LastIndexByte(out, '\n')+1:])
	if len(columns) < 8 {
		return 0, fmt.Errorf("ucx_perftest ended with %q, not with its figures", columns)
	}
	if test == "lat" {
		return strconv.ParseFloat(columns[3], 64)
	}
	rate, err := strconv.ParseFloat(columns[7], 64)
	return rate / 1e6, err
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, err
}
