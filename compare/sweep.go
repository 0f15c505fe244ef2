package main

import (
	"context"
	"errors"
	"slices"
	"time"
)

// The sizes between powers of two lie near where protocols change.
const sweepSizes = "1..256M,48,1500,12k,48k,384k,3M"

// sweptPeers are UCX as installed and the strongest others at each test. MPICH sends
// through UCX, so only its collectives differ.
var sweptPeers = map[string][]string{
	"lat":       {"ucx", "ompi", "ompi-nocma"},
	"bw":        {"ucx", "ompi", "ompi-nocma"},
	"allreduce": {"ucx", "ucx-nocma", "mpich"},
}

// A piece is one run of a contender at one size. Runs are short so that the cores cannot move
// and come back unnoticed.
type piece struct {
	contender
	size int
}

type point struct {
	Size  int     `json:"size"`
	Value float64 `json:"value"`
	Moved bool    `json:"moved,omitempty"` // the cores were not at the sweep's floor
}

// sweepPieces lets the contenders take turns at each size.
func (l *testbed) sweepPieces(c testCase, sizes []int) (pieces []piece) {
	for _, c.Size = range slices.Compact(slices.Sorted(slices.Values(sizes))) {
		if c.Test == "allreduce" && c.Size < 4 { // less than one float32
			continue
		}
		for _, who := range l.contenders(c) {
			if who.name == ours || slices.Contains(sweptPeers[c.Test], who.name) {
				pieces = append(pieces, piece{who, c.Size})
			}
		}
	}
	return pieces
}

// sweep returns a curve for each contender, and the floor that most pieces ran at.
// The other pieces run again for as long as the budget lasts.
func sweep(ctx context.Context, floor floorFunc, pieces []piece, budget time.Duration) (map[string][]point, float64, error) {
	if len(pieces) == 0 {
		return nil, 0, errors.New("every size is too small for this test")
	}
	deadline := time.Now().Add(budget)
	taken := make([]sample, len(pieces))
	var err error
	for i, p := range pieces {
		taken[i], err = takeSample(ctx, floor, p.contender, p.size)
		if err != nil {
			return nil, 0, err
		}
	}
	usual, count := commonFloor(taken)
	if count == 0 {
		return nil, 0, errors.New("the cores kept moving; run it again")
	}
	curves := make(map[string][]point)
	for i, p := range pieces {
		for !taken[i].at(usual) && awaitFloor(ctx, floor, usual, deadline) {
			taken[i], err = takeSample(ctx, floor, p.contender, p.size)
			if err != nil {
				return nil, 0, err
			}
		}
		curves[p.name] = append(curves[p.name], point{p.size, taken[i].value, !taken[i].at(usual)})
	}
	return curves, usual, nil
}

// awaitFloor reports whether the cores came back to a floor in time.
func awaitFloor(ctx context.Context, floor floorFunc, want float64, deadline time.Time) bool {
	for ; time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if now, err := floor(ctx); err != nil || alike(now, want) {
			return err == nil
		}
	}
	return false
}
