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

// MarkStream marks the work that is now queued on a span's stream, for [Stager.NewSource] or
// [Stager.NewTarget]. The mark is nil if there is none. Call it without the engine's lock.
func MarkStream(span device.Span) (device.Mark, error) {
	mark, err := device.MarkPending(span)
	return mark, streamError(err)
}

// init has onReady called when the mark is reached, unless it is nil.
func (b *buffer) init(st *Stager, span device.Span, mark device.Mark, onReady func(err error)) {
	b.stager, b.span = st, span
	st.markHot()
	b.stream = st.watcher.WatchMark(span, mark, func(err error) {
		b.stream = nil
		onReady(streamError(err))
	})
}

func streamError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("waiting for the work on the buffer's stream: %w", err)
}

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
