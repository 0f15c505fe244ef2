package main

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A machine moves its cores during the runs that a script names.
type machine struct {
	now   float64
	runs  int
	moves map[int]float64
}

func (m *machine) floor(context.Context) (float64, error) { return m.now, nil }

// contender takes a number of cache lines' time.
func (m *machine) contender(name string, lines float64) contender {
	return contender{name, func(context.Context, int) (float64, error) {
		m.runs++
		value := lines * m.now
		if to, ok := m.moves[m.runs]; ok {
			m.now = to
		}
		return value, nil
	}}
}

func TestOnlySamplesAtOneFloorAreCompared(t *testing.T) {
	m := &machine{now: 100, moves: map[int]float64{4: 300}}
	values, floor, err := medians(t.Context(), m.floor, testCase{}, []contender{m.contender("a", 1), m.contender("b", 2)})
	require.NoError(t, err)
	assert.Equal(t, map[string]float64{"a": 300, "b": 600}, values)
	assert.InDelta(t, 300, floor, 0)
	assert.Equal(t, 10, m.runs)
}

func TestRestlessCoresGiveNoFigure(t *testing.T) {
	m := &machine{now: 1, moves: map[int]float64{}}
	for run := 1; run <= maxRounds; run++ {
		m.moves[run] = float64(int(1) << run)
	}
	_, _, err := medians(t.Context(), m.floor, testCase{}, []contender{m.contender("a", 1)})
	assert.ErrorContains(t, err, "kept moving")
}

func TestPeerOutOfReachRunsOnceAtEachFloor(t *testing.T) {
	m := &machine{now: 100, moves: map[int]float64{5: 300}}
	values, _, err := medians(t.Context(), m.floor, testCase{Kind: againstPeers}, []contender{
		m.contender(ours, 9), m.contender("slow", 4), m.contender("best", 2), m.contender("near", 2.5),
	})
	require.NoError(t, err)
	assert.Equal(t, map[string]float64{ours: 2700, "slow": 1200, "best": 600, "near": 750}, values)
	assert.Equal(t, 5+3*wantedSamples+1, m.runs)
}

func TestAllPointsOfASweepShareAFloor(t *testing.T) {
	m := &machine{now: 300, moves: map[int]float64{7: 100}}
	a, b := m.contender("a", 1), m.contender("b", 2)
	curves, floor, err := sweep(t.Context(), m.floor, []*series{
		{contender: a, size: 1}, {contender: b, size: 1}, {contender: a, size: 2}, {contender: b, size: 2},
	})
	require.NoError(t, err)
	assert.Equal(t, map[string][]point{"a": {{1, 100}, {2, 100}}, "b": {{1, 200}, {2, 200}}}, curves)
	assert.InDelta(t, 100, floor, 0)
	assert.Equal(t, 7+4*wantedSamples, m.runs)
}

func TestMedian(t *testing.T) {
	assert.InDelta(t, 2, median([]float64{9, 1, 2}), 0)
	assert.InDelta(t, 3, median([]float64{9, 1, 2, 4}), 0)
}
