package main

import (
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) {
	if _, ok := os.LookupEnv(serveVariable); ok {
		main()
		return
	}
	m.Run()
}

// Both sides check what they received, so a figure means that the bytes arrived.
func TestGoPairs(t *testing.T) {
	for transport := range goTransports {
		for _, network := range []string{"unix", "tcp"} {
			for test, size := range map[string]int{"lat": 8, "bw": 70_000} {
				t.Run(transport+"/"+network+"/"+test, func(t *testing.T) {
					t.Parallel()
					value, err := goPair{transport, network, test, size}.measure(t.Context())
					require.NoError(t, err)
					assert.Positive(t, value)
				})
			}
		}
	}
}

func TestServerFaultIsReported(t *testing.T) {
	_, err := goPair{"conn", "pigeon", "lat", 8}.measure(t.Context())
	assert.ErrorContains(t, err, "unknown network pigeon")
}

// A mute link ends without delivering anything.
type mute struct{ link }

func (mute) recv([]byte) error { return io.EOF }

func TestMissingBytesAreNoticed(t *testing.T) {
	assert.ErrorContains(t, answer(mute{}, "bw", 8), "not those sent")
}

func TestValues(t *testing.T) {
	assert.InDelta(t, 5, valueOf("lat", 8, 10e-6), 1e-9)
	assert.InDelta(t, 2, valueOf("rate", 8, 32e-6), 1e-9)
	assert.InDelta(t, 2000, valueOf("bw", 1000, 32e-6), 1e-9)
}
