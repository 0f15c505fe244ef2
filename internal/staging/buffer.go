package staging

import (
	"fmt"

	"github.com/tagwire/tagwire/internal/device"
)

// A buffer is a user's device memory, which may not be used until the work that was queued
// on its stream has finished.
type buffer struct {
	stager *Stager
	span   device.Span
	stream *device.Watch // nil once that work has finished
}

// init has onReady called when the stream's work ends, unless there is none.
func (b *buffer) init(st *Stager, span device.Span, onReady func(err error)) (err error) {
	b.stager, b.span = st, span
	st.markHot()
	b.stream, err = st.watcher.WatchStream(span, func(err error) {
		b.stream = nil
		onReady(streamError(err))
	})
	return streamError(err)
}

func streamError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("waiting for the work on the buffer's stream: %w", err)
}

// Span returns the buffer's memory.
func (b *buffer) Span() device.Span { return b.span }

// Waiting reports whether the work on the buffer's stream has yet to finish.
func (b *buffer) Waiting() bool { return b.stream != nil }

// StopWaiting forgets the stream, without a call of onReady.
func (b *buffer) StopWaiting() {
	if b.stream != nil {
		b.stager.markHot() // the next watch on the stream has to be armed
		b.stream.Drop()
		b.stream = nil
	}
}
