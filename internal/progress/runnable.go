package progress

import (
	"runtime/metrics"
)

// A runnableCount asks Go's scheduler how many goroutines wait for a thread.
type runnableCount [1]metrics.Sample

func (c *runnableCount) read() uint64 {
	c[0].Name = "/sched/goroutines/runnable:goroutines"
	metrics.Read(c[:])
	return c[0].Value.Uint64()
}
