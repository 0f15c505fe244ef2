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

// beginAsTask is begin for a non-blocking call during a trace. That may end on any
// goroutine, which a task may and a region may not.
func (c *Comm) beginAsTask(a *args, invalid error) (*call, error) {
	_, task := trace.NewTask(context.Background(), tracePrefix+"I"+a.kind.String())
	k, err := c.begin(a, invalid)
	if err == nil && k.active {
		k.task = task
	} else {
		task.End()
	}
	return k, err
}
