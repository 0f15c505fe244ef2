package driver

import "unsafe"

// An Event records a point in the work of a stream.
type Event uintptr

const (
	blockingSync  = 1 // CU_EVENT_BLOCKING_SYNC
	disableTiming = 2 // CU_EVENT_DISABLE_TIMING
)

// NewEvent returns an event that keeps no time, and whose waiters sleep.
func NewEvent() (e Event, err error) {
	err = cuEventCreate.call(uintptr(unsafe.Pointer(&e)), blockingSync|disableTiming)
	return e, err
}

// Destroy releases e, reached or not. It does not wait.
func (e Event) Destroy() error { return cuEventDestroy.call(uintptr(e)) }

// Record makes e stand for the work now queued on s, which is of the same context.
func (e Event) Record(s Stream) error { return cuEventRecord.call(uintptr(e), uintptr(s)) }

// Reached reports whether that work has finished. With an error it reports true.
func (e Event) Reached() (bool, error) { return cuEventQuery.query(uintptr(e)) }

// Synchronize waits for that work.
func (e Event) Synchronize() error { return cuEventSynchronize.call(uintptr(e)) }
