package ipc

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/device/cuda/driver"
	"github.com/tagwire/tagwire/internal/device/cuda/gpu"
)

// A debt is a loan, as the link that was given it knows it.
type debt struct {
	link   *link
	id     loanID
	device device.UUID
	handle driver.Handle
	keep   bool // its mappings may stay open between reads

	// The cache's lock guards these. Only the link writes recalled, and so may read it freely.
	recalled bool
	mappings []*mapping // that have yet to be closed
}

// A borrower is the side of a link that opens the peer's handles.
type borrower struct {
	link   *link
	debts  map[loanID]*debt
	due    []*debt // recalled, and still open
	lastID loanID
}

func (b *borrower) borrow(n note) error {
	switch {
	case n.loan <= b.lastID:
		return fmt.Errorf("cuda: the peer made loan %d after loan %d", n.loan, b.lastID)
	case len(b.debts) == maxLoans:
		return fmt.Errorf("cuda: the peer made more than %d loans", maxLoans)
	}
	b.lastID = n.loan
	b.debts[n.loan] = &debt{link: b.link, id: n.loan, device: n.device, handle: n.handle, keep: n.keep}
	return nil
}

func (b *borrower) recall(id loanID) error {
	d := b.debts[id]
	if d == nil {
		return fmt.Errorf("cuda: the peer recalled loan %d, which is not out", id)
	}
	delete(b.debts, id)
	handles.drop(d)
	if !b.repaid(d) {
		b.due = append(b.due, d)
	}
	return nil
}

// repaid returns a recalled loan if all its mappings have closed, and reports whether they have.
func (b *borrower) repaid(d *debt) bool {
	if handles.holds(d) {
		return false
	}
	b.link.send(note{kind: returned, loan: d.id})
	return true
}

func (b *borrower) repay() { b.due = slices.DeleteFunc(b.due, b.repaid) }

func (b *borrower) close() {
	for _, d := range b.debts {
		handles.drop(d)
	}
	b.debts, b.due = nil, nil
}

// claim returns the first n bytes that a key names.
func (b *borrower) claim(k key, n int) (source, error) {
	if k.loan == 0 {
		return nil, errors.New("cuda: the peer could not export its memory, or does not know this process to be its own user's")
	}
	d := b.debts[k.loan]
	if d == nil {
		return nil, errRevoked
	}
	return &remoteSource{debt: d, offset: k.offset, n: n}, nil
}

// A remoteSource is memory of another process.
type remoteSource struct {
	debt      *debt
	offset, n int
	// mappings has those in use, and after release those whose closing must be awaited.
	mappings []*mapping
}

func (s *remoteSource) device() device.UUID { return s.debt.device }
func (s *remoteSource) withdrawn() bool     { return s.debt.recalled }

func (s *remoteSource) on(d device.Device) (device.Span, error) {
	on, ok := d.(*gpu.Device)
	if !ok {
		return device.Span{}, errors.New("cuda: the buffer is not on a CUDA device")
	}
	m, err := handles.acquire(s.debt, on)
	if err != nil {
		return device.Span{}, err
	}
	s.mappings = append(s.mappings, m)
	if size := m.span.Len(); s.offset > size || s.n > size-s.offset {
		return device.Span{}, fmt.Errorf("cuda: the peer's key is for %d bytes at %d, in an allocation of %d", s.n, s.offset, size)
	}
	return m.span.Part(s.offset, s.n), nil
}

func (s *remoteSource) release() {
	s.mappings = slices.DeleteFunc(s.mappings, func(m *mapping) bool { return !handles.release(m) || s.debt.keep })
}

func (s *remoteSource) released() bool {
	return !slices.ContainsFunc(s.mappings, func(m *mapping) bool { return !m.closed.Load() })
}
