package program

import (
	"errors"
	"fmt"

	"github.com/tagwire/tagwire/endpoint"
)

// mustBeHandled reports whether nothing can keep an active message from ending. A handler that
// blocks may hold up any message from the same worker, until its own worker begins to close.
func (h *history) mustBeHandled(m *record) bool {
	return h.closed[m.Peer][m.At] || !h.any(func(o *record) bool {
		return o.Conduct == Blocks && o.At == m.At && o.Peer == m.Peer && o.pending()
	})
}

// checkActiveResult checks what the sender of an active message was told.
func (h *history) checkActiveResult(m *record) error {
	failure, failed := errors.AsType[*endpoint.HandlerError](m.err)
	switch {
	case errors.Is(m.err, endpoint.ErrNoHandler) && m.Handler == Unregistered:
	case m.filled() && m.Handler == Unregistered:
		return errors.New("there is no such handler")
	case m.Kind == Call && m.filled():
		if m.handling.calls == 0 || m.Conduct > IgnoresData || (m.err != nil) != (m.ReplyLen > m.replyRoom()) {
			return errors.New("its handler gave no such reply")
		}
	case failed:
		onPurpose := m.Conduct == Returns || m.Conduct == Fails && failure.Text == errOnPurpose.Error()
		if m.Kind != Call || failure.ID != m.Handler || m.handling.calls == 0 || !onPurpose && m.handling.trouble == nil {
			return errors.New("its handler did not fail so")
		}
	case m.err != nil && !h.explained(m, m.Peer):
		return errNoCause
	}
	return nil
}

// checkHandling checks what the receiver of an active message did. Every handler has returned.
func (h *history) checkHandling(m *record) error {
	switch done := m.handling; {
	case done.fault != nil:
		return done.fault
	case done.calls > 1:
		return errors.New("it was handled twice")
	case done.calls == 0 && m.err == nil && !h.broken(m.At, m.Peer):
		return errors.New("it was never handled")
	case done.trouble != nil && !done.excused && m.cancelled == 0:
		return fmt.Errorf("nothing that happened explains its handler's error: %w", done.trouble)
	case done.calls == 0 || m.Handler != Inline:
		return nil
	}
	for _, o := range h.records {
		if o.Handler == Inline && o.At == m.At && o.Peer == m.Peer && o.started < m.started && o.handling.returned > m.handling.began {
			return fmt.Errorf("its handler began before that of %v had returned", o)
		}
	}
	return nil
}
