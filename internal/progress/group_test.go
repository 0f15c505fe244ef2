package progress

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/testenv"
)

// Each case notifies engines in the order given, once the group has parked on that engine.
func TestGroupIsWokenByAnyOfItsEngines(t *testing.T) {
	for name, c := range map[string]struct {
		one, final bool
		notified   []int
		complete   bool
	}{
		"all, in order":      {notified: []int{0, 1, 2}, complete: true},
		"all, in reverse":    {notified: []int{2, 1, 0}, complete: true},
		"any":                {one: true, notified: []int{2}},
		"a failure ends all": {final: true, notified: []int{1}},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
			defer cancel()
			g := NewGroup(c.one)
			defer g.Release()
			for range 3 {
				e, err := New(0)
				require.NoError(t, err)
				defer e.Close()
				e.Lock()
				g.Waiter(e).Need++
				e.Unlock()
			}
			result := make(chan bool)
			go func() { result <- g.Wait(ctx) }()
			for _, i := range c.notified {
				e, w := g.engines[i], g.waiters[i]
				require.Eventually(t, func() bool {
					e.Lock()
					defer e.Unlock()
					isParked := w.list != nil
					if isParked {
						e.Notify(w, c.final)
					}
					return isParked
				}, testenv.Patience, time.Millisecond)
			}
			assert.Equal(t, c.complete, <-result)
			assert.NoError(t, ctx.Err())
		})
	}
}
