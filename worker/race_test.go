//go:build race

package worker_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tl/mem"
)

// sendToSelf starts a send that is copied at once, and calls then.
func sendToSelf(tb testing.TB, buf mem.Buffer, then func(*endpoint.Endpoint, endpoint.Request)) {
	w := workertest.New(tb, "self")
	self, err := w.Connect(tb.Context(), w.Address())
	require.NoError(tb, err)
	then(self, self.ISendBuffer(1, buf))
}

func TestWriteToABufferThatIsBeingSentIsARace(t *testing.T) {
	for name, view := range map[string]func([]int64) mem.Buffer{
		"contiguous": mem.Of[int64], "strided": func(s []int64) mem.Buffer { return mem.Strided(s, 2, 1, 2) },
	} {
		t.Run(name, func(t *testing.T) {
			const misuse = "TWTEST_MISUSE"
			if os.Getenv(misuse) != "" {
				data := make([]int64, 4)
				sendToSelf(t, view(data), func(_ *endpoint.Endpoint, r endpoint.Request) {
					data[2]++
					require.NoError(t, errorOf(r.Wait(t.Context())))
				})
				return
			}
			child := exec.CommandContext(testenv.Alone(t).Context(), os.Args[0], "-test.run", "^"+t.Name()+"$")
			child.Env = append(os.Environ(), misuse+"=1")
			output, err := child.CombinedOutput()
			require.Error(t, err)
			assert.Regexp(t, `(?s)DATA RACE\nWrite at .*race_test.go.*created at.*ISendBuffer`, string(output))
		})
	}
}

func TestWriteToABufferThatHasBeenSentIsNoRace(t *testing.T) {
	for name, learn := range map[string]func(*endpoint.Endpoint, endpoint.Request){
		"Wait":    func(_ *endpoint.Endpoint, r endpoint.Request) { require.NoError(t, errorOf(r.Wait(t.Context()))) },
		"WaitAll": func(_ *endpoint.Endpoint, r endpoint.Request) { require.NoError(t, endpoint.WaitAll(t.Context(), r)) },
		"Test":    func(_ *endpoint.Endpoint, r endpoint.Request) { require.True(t, r.Test()) },
		"Done":    func(_ *endpoint.Endpoint, r endpoint.Request) { <-r.Done() },
		"Close":   func(e *endpoint.Endpoint, _ endpoint.Request) { require.NoError(t, e.Close(t.Context())) },
	} {
		t.Run(name, func(t *testing.T) {
			data := make([]int64, 4)
			sendToSelf(t, mem.Of(data), func(e *endpoint.Endpoint, r endpoint.Request) {
				learn(e, r)
				data[2]++ // the detector fails the test if it takes this for a race
			})
		})
	}
}
