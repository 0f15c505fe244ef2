package progress

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/sys/release"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

func TestMutexExcludes(t *testing.T) {
	const goroutines, rounds = 8, 20_000
	var m mutex
	var count int
	var wg sync.WaitGroup
	for range goroutines {
		wg.Go(func() {
			for i := range rounds {
				m.Lock()
				was := count
				if i%5000 == 0 {
					time.Sleep(time.Millisecond) // so that the first in line sleeps
				}
				count = was + 1
				m.unlock()
			}
		})
	}
	wg.Wait()
	assert.Equal(t, goroutines*rounds, count)
	assert.False(t, m.wanted())
}

func TestMutexGoesToWhoeverIsInLine(t *testing.T) {
	var m mutex
	var served bool
	m.Lock()
	go func() {
		m.Lock()
		served = true
		m.unlock()
	}()
	require.Eventually(t, m.sleeping.Load, testenv.Patience, time.Millisecond)
	m.unlock()
	m.Lock()
	assert.True(t, served)
}

func TestMutexSurvivesAMissedWake(t *testing.T) {
	var m mutex
	var locked atomic.Bool
	m.Lock()
	go func() {
		m.Lock()
		locked.Store(true)
	}()
	require.Eventually(t, m.sleeping.Load, testenv.Patience, time.Millisecond)
	release.Zero(&m.held)
	assert.Eventually(t, locked.Load, testenv.Patience, time.Millisecond)
}

func TestUnlockWakesASleeper(t *testing.T) {
	m := mutex{wake: make(chan struct{}, 1)}
	m.Lock()
	m.sleeping.Store(true)
	m.unlock()
	assert.Len(t, m.wake, 1)
}
