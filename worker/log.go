package worker

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	// maxLogRecords bounds the records that wait for the handler. Debug records may take
	// only half of the room, so that they cannot crowd out warnings.
	maxLogRecords = 4096
	// A flush gives up on a handler that has taken logStallLimit over one record. It may be
	// the handler itself that is closing the worker.
	logStallLimit = time.Second
	// logGrace is how long a flush goes on after its context has ended.
	logGrace = 100 * time.Millisecond
)

// A logQueue passes records to the user's handler in order, on a goroutine that runs only
// while there are any. So the core and the lanes may log under the worker's lock.
type logQueue struct {
	target   slog.Handler
	advanced chan struct{} // signalled after each record

	mu      sync.Mutex
	entries []logEntry
	drained chan struct{} // closed when the goroutine ends; nil while there is none
}

type logEntry struct {
	handler func() slog.Handler
	record  slog.Record
	// dropped counts the records after this one that had no room, and droppedLevel is
	// the highest of their levels.
	dropped      int
	droppedLevel slog.Level
}

// queueLogs returns a logger whose records reach target's handler through a queue.
func queueLogs(target *slog.Logger) (*slog.Logger, *logQueue) {
	q := &logQueue{advanced: make(chan struct{}, 1)}
	if target == nil || target.Handler() == slog.DiscardHandler {
		return slog.New(slog.DiscardHandler), q
	}
	q.target = target.Handler()
	return slog.New(queueHandler{q, target.Handler}), q
}

func (q *logQueue) add(e logEntry) {
	room := maxLogRecords
	if e.record.Level < slog.LevelInfo {
		room /= 2
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.entries) >= room {
		last := &q.entries[len(q.entries)-1]
		if last.dropped == 0 || e.record.Level > last.droppedLevel {
			last.droppedLevel = e.record.Level
		}
		last.dropped++
		return
	}
	q.entries = append(q.entries, e)
	if q.drained == nil {
		q.drained = make(chan struct{})
		go q.drain()
	}
}

func (q *logQueue) drain() {
	for e, ok := q.next(); ok; e, ok = q.next() {
		emit(e.handler(), e.record)
		if e.dropped > 0 {
			r := slog.NewRecord(e.record.Time, e.droppedLevel, "log records were dropped, because the handler is too slow", 0)
			r.AddAttrs(slog.Int("count", e.dropped))
			emit(q.target, r)
		}
		select {
		case q.advanced <- struct{}{}:
		default:
		}
	}
}

// next takes the oldest entry. If there is none, the goroutine must end.
func (q *logQueue) next() (logEntry, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.entries) == 0 {
		close(q.drained)
		q.entries, q.drained = nil, nil
		return logEntry{}, false
	}
	e := q.entries[0]
	q.entries[0], q.entries = logEntry{}, q.entries[1:]
	return e, true
}

func emit(h slog.Handler, r slog.Record) {
	ctx := context.Background()
	if h.Enabled(ctx, r.Level) {
		_ = h.Handle(ctx, r) // slog.Logger ignores this error too
	}
}

// flush waits until the handler has had every record. If it gives up, the records that are
// left still reach the handler later.
func (q *logQueue) flush(ctx context.Context) {
	q.mu.Lock()
	drained := q.drained
	q.mu.Unlock()
	ended := ctx.Done()
	var graceOver <-chan time.Time
	for drained != nil {
		select {
		case <-q.advanced:
		case <-ended:
			ended, graceOver = nil, time.After(logGrace)
		case <-drained:
			return
		case <-graceOver:
			return
		case <-time.After(logStallLimit):
			return
		}
	}
}

// A queueHandler puts records in a queue. It leaves every call of the user's handler to the
// queue's goroutine, even Enabled, since any of them might block or use the worker.
type queueHandler struct {
	queue   *logQueue
	handler func() slog.Handler
}

func (queueHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h queueHandler) Handle(_ context.Context, r slog.Record) error {
	h.queue.add(logEntry{handler: h.handler, record: r.Clone()})
	return nil
}

func (h queueHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return queueHandler{h.queue, sync.OnceValue(func() slog.Handler { return h.handler().WithAttrs(attrs) })}
}

func (h queueHandler) WithGroup(name string) slog.Handler {
	return queueHandler{h.queue, sync.OnceValue(func() slog.Handler { return h.handler().WithGroup(name) })}
}

// Unwrap returns the handler that the user gave. A simulated lane finds its network by it.
func (h queueHandler) Unwrap() slog.Handler { return h.queue.target }
