package driver

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/cudatest"
)

func TestResultsExplainThemselves(t *testing.T) {
	err := cuMemAlloc.check(ErrOutOfMemory)
	assert.ErrorIs(t, err, ErrOutOfMemory)
	assert.EqualError(t, err, "cuMemAlloc_v2: out of memory (CUDA error 2)")
	assert.EqualError(t, Result(12345), "CUDA error 12345")
}

func TestDoRestoresTheThreadsContext(t *testing.T) {
	cudatest.Run(t, cudatest.PCIe, func(*cudatest.Machine) {
		require.NoError(t, Init())
		var contexts [2]Context
		for i := range contexts {
			d, err := DeviceAt(i)
			require.NoError(t, err)
			contexts[i], err = d.RetainPrimary()
			require.NoError(t, err)
		}
		expect := func(want Context) error {
			current, err := Stream(0).Context()
			assert.Equal(t, want, current)
			return err
		}
		require.NoError(t, contexts[0].Do(func() error {
			require.NoError(t, contexts[1].Do(func() error { return expect(contexts[1]) }))
			require.NoError(t, expect(contexts[0]))
			assert.Panics(t, func() { _ = contexts[1].Do(func() error { panic("in a context") }) })
			return expect(contexts[0])
		}))
	})
}
