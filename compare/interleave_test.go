package main

import (
	"context"
	"testing"
	"time"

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
	medians, floor, err := interleave(t.Context(), m.floor, []contender{m.contender("a", 1), m.contender("b", 2)}, 8)
	require.NoError(t, err)
	assert.Equal(t, map[string]float64{"a": 300, "b": 600}, medians)
	assert.InDelta(t, 300, floor, 0)
	assert.Equal(t, 10, m.runs)
}

func TestRestlessCoresGiveNoFigure(t *testing.T) {
	m := &machine{now: 1, moves: map[int]float64{}}
	for run := 1; run <= maxRounds; run++ {
		m.moves[run] = float64(int(1) << run)
	}
	_, _, err := interleave(t.Context(), m.floor, []contender{m.contender("a", 1)}, 8)
	assert.ErrorContains(t, err, "kept moving")
}

func TestSweepRepeatsOrMarksWhatMoved(t *testing.T) {
	for budget, want := range map[time.Duration]point{0: {1, 300, true}, time.Hour: {1, 100, false}} {
		m := &machine{now: 300, moves: map[int]float64{1: 100}}
		a := m.contender("a", 1)
		curves, _, err := sweep(t.Context(), m.floor, []piece{{a, 1}, {a, 2}, {a, 4}}, budget)
		require.NoError(t, err)
		assert.Equal(t, []point{want, {2, 100, false}, {4, 100, false}}, curves["a"])
	}
}

func TestMedian(t *testing.T) {
	assert.InDelta(t, 2, median([]float64{9, 1, 2}), 0)
	assert.InDelta(t, 3, median([]float64{9, 1, 2, 4}), 0)
}
