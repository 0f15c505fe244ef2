package ipc

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/device/cuda/driver"
	"github.com/tagwire/tagwire/internal/device/cuda/gpu"
)

const (
	// maxLoans bounds the loans on one link that have not been recalled.
	maxLoans = 1024
	// grace is how long loans outlast their link. The peer may be alive and yet to see
	// the end of the connection, at which it closes its handles.
	grace = time.Second
)

var errOtherUser = errors.New("cuda: the peer runs under another user id, or is in another network namespace and not on shm, where its id cannot be checked")

// A loanID numbers a link's loans from 1, and is never used again.
type loanID uint64

// A loan is an allocation whose handle the peer has been given.
type loan struct {
	id         loanID
	allocation driver.Allocation
	keys       int    // that are out
	lastUse    uint64 // by the lender's clock
	foreign    bool   // another library frees it
	freed      atomic.Bool
	letGo      func() // lets a Free take effect
}

// A lender is the side of a link that exposes memory.
type lender struct {
	link     *link
	exposed  map[token]*exposure
	byBase   map[uint64]*loan
	recalled map[loanID]*loan // and not yet returned
	lastID   loanID
	clock    uint64
}

func (l *lender) expose(s device.Span) (key, error) {
	x, k := &exposure{span: s}, key{length: s.Len()}
	if peer := l.link.peer; peer != sameProcess {
		var err error
		switch x.loan, err = l.lend(s); {
		case err == nil:
			l.clock++
			x.loan.keys, x.loan.lastUse = x.loan.keys+1, l.clock
			k.loan, k.offset = x.loan.id, int(s.Address()-x.loan.allocation.Base)
		case peer != unheard: // which may turn out to be in this process, and need no loan
			return key{}, err
		}
	}
	k.token = publish(x)
	l.exposed[k.token] = x
	return k, nil
}

// lend returns the loan of the allocation around s, which it makes if need be.
func (l *lender) lend(s device.Span) (*loan, error) {
	if !l.link.host.SameUser() {
		return nil, errOtherUser
	}
	d, a, err := inspect(s)
	if err != nil {
		return nil, err
	}
	if old := l.byBase[a.Base]; old != nil {
		if old.allocation.ID == a.ID {
			return old, nil
		}
		l.recall(old) // the address has been freed and used again
	}
	if len(l.byBase) == maxLoans && !l.recallOldest() {
		return nil, fmt.Errorf("cuda: sends from %d allocations to this peer are pending", maxLoans)
	}
	handle, err := d.Export(a)
	if err != nil {
		return nil, fmt.Errorf("cuda: exporting the buffer: %w", err)
	}
	l.lastID++
	n := &loan{id: l.lastID, allocation: a, foreign: !d.Owns(a.Base)}
	n.letGo = d.Hold(a.Base, func() {
		n.freed.Store(true)
		l.link.signal()
	})
	l.byBase[a.Base] = n
	l.link.send(note{kind: lend, loan: n.id, device: d.UUID(), handle: handle, keep: !n.foreign})
	return n, nil
}

// inspect returns the device and the allocation that hold s.
func inspect(s device.Span) (*gpu.Device, driver.Allocation, error) {
	d, err := gpu.Of(s)
	if err != nil {
		return nil, driver.Allocation{}, err
	}
	a, err := gpu.Inspect(s)
	return d, a, err
}

func (l *lender) revoke(t token) {
	x := l.exposed[t]
	if x == nil {
		return
	}
	delete(l.exposed, t)
	withdraw(t)
	if n := x.loan; n != nil && l.byBase[n.allocation.Base] == n {
		if n.keys--; n.spent() {
			l.recall(n)
		}
	}
}

// spent reports whether a loan should end.
func (n *loan) spent() bool { return n.keys == 0 && (n.foreign || n.freed.Load()) }

func (l *lender) recall(n *loan) {
	delete(l.byBase, n.allocation.Base)
	l.recalled[n.id] = n
	l.link.send(note{kind: recall, loan: n.id})
}

func (l *lender) recallFreed() {
	for _, n := range l.byBase {
		if n.spent() {
			l.recall(n)
		}
	}
}

// recallOldest recalls the loan that has been idle longest, and reports whether any was.
func (l *lender) recallOldest() bool {
	var oldest *loan
	for _, n := range l.byBase {
		if n.keys == 0 && (oldest == nil || n.lastUse < oldest.lastUse) {
			oldest = n
		}
	}
	if oldest != nil {
		l.recall(oldest)
	}
	return oldest != nil
}

func (l *lender) returned(id loanID) error {
	n := l.recalled[id]
	if n == nil {
		return fmt.Errorf("cuda: the peer returned loan %d, which was not recalled", id)
	}
	delete(l.recalled, id)
	n.letGo()
	return nil
}

// writeOff forgets every loan, and leaves it to the caller to release them.
func (l *lender) writeOff() []*loan {
	loans := slices.AppendSeq(slices.Collect(maps.Values(l.byBase)), maps.Values(l.recalled))
	clear(l.byBase)
	clear(l.recalled)
	return loans
}

func release(loans []*loan) {
	for _, n := range loans {
		n.letGo()
	}
}

func (l *lender) close() {
	if loans := l.writeOff(); len(loans) > 0 {
		time.AfterFunc(grace, func() { release(loans) })
	}
	for t := range l.exposed {
		l.revoke(t)
	}
}
