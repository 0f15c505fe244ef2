package progress

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestSpinShrinksWhileRequestsAreRareAndGrowsBack(t *testing.T) {
	p := newSpinPolicy(-1)
	var spent time.Duration
	const requests = 10 * longWaitsBeforeReset
	for range requests {
		spent += min(p.budget, time.Millisecond)
		p.waited(time.Millisecond)
	}
	assert.Less(t, spent, requests*time.Millisecond/20, "a request every millisecond")

	for range 12 {
		p.waited(worthSpinning)
	}
	assert.Equal(t, maxSpin, p.budget)
}

func TestQuickWaitsOutweighARareDelay(t *testing.T) {
	p := newSpinPolicy(-1)
	for range 20 {
		for range 10_000 {
			p.spun(0)
		}
		p.waited(time.Second)
	}
	assert.Equal(t, maxSpin, p.budget)
}

func TestASetSpinDoesNotAdapt(t *testing.T) {
	p := newSpinPolicy(time.Millisecond)
	p.waited(time.Second)
	p.spun(worthSpinning)
	assert.Equal(t, time.Millisecond, p.budget)
}

func TestYieldingStopsOnlyBesideAThreadThatComputes(t *testing.T) {
	const slice, quick = 3 * time.Millisecond, contendedYield
	for name, c := range map[string]struct {
		yields   []time.Duration
		workTime time.Duration
		stops    bool
	}{
		"two time slices":            {yields: []time.Duration{slice, quick, slice}, stops: true},
		"one":                        {yields: []time.Duration{quick, slice, quick}},
		"ranks that wait":            {yields: []time.Duration{quick, quick, quick}},
		"ranks that move large data": {yields: []time.Duration{slice, slice, slice}, workTime: slowYield},
	} {
		sharing := coreSharing{workTime: c.workTime}
		for _, d := range c.yields {
			sharing.yielded(d)
		}
		assert.Equal(t, c.stops, sharing.noYieldUntil != 0, name)
		assert.Equal(t, c.stops, sharing.crowded == 0, name)
	}
}
