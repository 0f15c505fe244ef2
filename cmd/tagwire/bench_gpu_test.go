package main

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/bench"
	"github.com/tagwire/tagwire/internal/test/cudatest"
)

func TestBenchOnGPUs(t *testing.T) {
	cudatest.Run(t, cudatest.Any, func(*cudatest.Machine) {
		for want, args := range map[string][]string{"cuda+shm": nil, "tcp": {"--lane", "tcp"}} {
			out := runBench(t, append([]string{"lat", "--mem", "CUDA", "--sizes", "1M", "--json"}, args...)...)
			var got bench.Result
			require.NoError(t, json.Unmarshal([]byte(out), &got), out)
			assert.Positive(t, got.Value)
			assert.Equal(t, bench.CUDA, got.Memory)
			assert.Equal(t, want, got.Lane)
		}
	})
}

func TestBenchSaysOnceThatThereIsNoGPU(t *testing.T) {
	cudatest.Run(t, cudatest.Any, func(*cudatest.Machine) {
		status, stdout, stderr := tagwire("bench", "allreduce", "-n", "4", "--mem", "cuda")
		assert.Equal(t, 1, status)
		assert.Empty(t, stdout)
		assert.Regexp(t, "^tagwire: .*sees no GPU.*\n$", stderr)
	}, "CUDA_VISIBLE_DEVICES=")
}
