package testenv

import (
	"runtime"
	"sync"
	"testing"
)

// KeepCoresBusy runs a loop for each core until the benchmark ends. The loops are in
// this process, so what is measured must run in others.
func KeepCoresBusy(b *testing.B) {
	var loops sync.WaitGroup
	ctx := b.Context()
	for range runtime.NumCPU() {
		loops.Go(func() {
			for ctx.Err() == nil { //nolint:revive // it spins on purpose
			}
		})
	}
	b.Cleanup(loops.Wait)
}
