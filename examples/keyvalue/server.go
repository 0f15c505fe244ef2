package main

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/tagwire/tagwire/worker"
)

// The service's handlers. Each takes a key as its header.
const (
	idPut  = iota // the data is the value
	idGet         // the reply is the value
	idWait        // the reply is the value, once the key has one
)

const maxValue = 64 << 20

type store struct {
	mu      sync.Mutex
	values  map[string][]byte
	changed chan struct{} // is closed by the next put
}

func serve(w *worker.Worker) error {
	s := &store{values: map[string][]byte{}, changed: make(chan struct{})}
	return errors.Join(w.Handle(idPut, s.put), w.Handle(idGet, s.get), w.Handle(idWait, s.wait))
}

func (s *store) put(ctx context.Context, m worker.Incoming) {
	if m.Len() > maxValue { // a value that is refused is never sent
		m.Fail(fmt.Errorf("a value may have at most %d bytes", maxValue))
		return
	}
	value := make([]byte, m.Len())
	if err := m.Recv(ctx, value); err != nil {
		m.Fail(err)
		return
	}
	s.mu.Lock()
	s.values[string(m.Header())] = value
	close(s.changed)
	s.changed = make(chan struct{})
	s.mu.Unlock()
	_ = m.Reply(ctx, nil) // an error means that the client has gone, and nobody is left to tell
}

func (s *store) get(ctx context.Context, m worker.Incoming) {
	if value, found, _ := s.find(m.Header()); found {
		_ = m.Reply(ctx, value)
	} else {
		m.Fail(errors.New("no such key"))
	}
}

func (s *store) wait(ctx context.Context, m worker.Incoming) {
	for {
		value, found, changed := s.find(m.Header())
		if found {
			_ = m.Reply(ctx, value)
			return
		}
		select {
		case <-changed:
		case <-ctx.Done(): // the client has timed out, given up or gone
			return
		}
	}
}

func (s *store) find(key []byte) (value []byte, found bool, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, found = s.values[string(key)]
	return value, found, s.changed
}
