package collectives

import (
	"fmt"
	"slices"

	"github.com/tagwire/tagwire/internal/listing"
	"github.com/tagwire/tagwire/worker"
)

// isOnWindow reports whether a kind of operation is on remote memory. The worker does not say
// whether that is a window, or a region that the program has exposed through [Comm.Worker].
func isOnWindow(kind worker.OperationKind) bool {
	return slices.Contains([]worker.OperationKind{
		worker.KindOpen, worker.KindPut, worker.KindGet, worker.KindAtomic, worker.KindFlush, worker.KindWait,
	}, kind)
}

func (op PendingOperation) describeOnWindow() string {
	what := fmt.Sprintf("%s of %s in rank %d's part of a window", op.Kind, listing.Count(op.Size, "byte"), op.Rank)
	switch op.Kind {
	case worker.KindOpen, worker.KindFlush:
		what = fmt.Sprintf("%s of rank %d's part of a window", op.Kind, op.Rank)
	case worker.KindWait:
		what = "wait for a signal of a window"
	}
	return fmt.Sprintf("%s, %s old, waits for %s", what, listing.Age(op.Age), op.WaitsFor)
}
