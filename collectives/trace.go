package collectives

import (
	"context"
	"runtime/trace"
)

// tracePrefix begins the name of each region and task in an execution trace.
const tracePrefix = "tagwire."

// doInRegion is do during a trace. The region belongs to ctx's task, if it has one.
func (c *Comm) doInRegion(ctx context.Context, a *args) error {
	defer trace.StartRegion(ctx, tracePrefix+a.kind.String()).End()
	a.traced = true
	return c.do(ctx, a)
}

// startTask returns the task of a non-blocking call, or nil if there is no trace. Such a
// call may end on any goroutine, so it cannot use a region, which must end where it began.
func startTask(a *args) *trace.Task {
	if !trace.IsEnabled() {
		return nil
	}
	_, task := trace.NewTask(context.Background(), tracePrefix+"I"+a.kind.String())
	return task
}

func endTask(task *trace.Task) {
	if task != nil {
		task.End()
	}
}
