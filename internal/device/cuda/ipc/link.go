package ipc

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tagwire/tagwire/internal/device"
)

// A link is a [device.Link]. The worker's lock guards it, all but news.
type link struct {
	lane *Lane
	host device.Host

	greeted bool // this side's hello has been sent
	peer    distance
	why     error // why the peer is out of reach

	// news is set by other goroutines, when lent memory is freed or a handle has closed.
	news atomic.Bool

	lender   lender
	borrower borrower
	reader   reader
}

func newLink(lane *Lane, host device.Host) *link {
	l := &link{lane: lane, host: host}
	l.lender = lender{link: l, exposed: map[token]*exposure{}, byBase: map[uint64]*loan{}, recalled: map[loanID]*loan{}}
	l.borrower = borrower{link: l, debts: map[loanID]*debt{}}
	l.reader = reader{link: l, wake: host.Wake, reads: map[device.Completion]*read{}}
	return l
}

// signal has the next Poll look at loans and handles. Any goroutine may call it.
func (l *link) signal() {
	l.news.Store(true)
	l.host.Wake()
}

func (l *link) send(n note) { l.host.Note(n.bytes()) }

func (l *link) greet() {
	if !l.greeted {
		l.greeted = true
		l.send(note{kind: hello, from: self()})
	}
}

func (l *link) Expose(key []byte, s device.Span) ([]byte, error) {
	if l.peer == outOfReach {
		return key, l.why
	}
	l.greet()
	k, err := l.lender.expose(s)
	if err != nil {
		return key, err
	}
	return k.append(key), nil
}

func (l *link) Revoke(key []byte) {
	if k, err := parseKey(key); err == nil {
		l.lender.revoke(k.token)
	}
}

func (l *link) StartRead(dst device.Span, key []byte, done device.Completion) error {
	k, err := parseKey(key)
	if err != nil {
		return err
	}
	if dst.Len() > k.length {
		return fmt.Errorf("cuda: a read of %d bytes, where the peer exposed %d", dst.Len(), k.length)
	}
	var from source
	switch l.peer {
	case sameProcess:
		from, err = claim(k.token, dst.Len())
	case sameHost:
		from, err = l.borrower.claim(k, dst.Len())
	case outOfReach:
		err = l.why
	case unheard:
		err = errors.New("cuda: the peer sent a key without saying where it is")
	}
	if err != nil {
		return err
	}
	return l.reader.start(dst, from, done)
}

func (l *link) Stop(done device.Completion) { l.reader.stop(done) }

func (l *link) Noted(body []byte) error {
	n, err := parseNote(body)
	switch {
	case errors.Is(err, errNoteVersion) && (l.peer == unheard || l.peer == outOfReach):
		l.locate(outOfReach, err)
	case err != nil:
		return err
	case (n.kind == hello) != (l.peer == unheard):
		return errors.New("cuda: the peer's notes must begin with one hello")
	case n.kind == hello:
		l.locate(self().distanceTo(n.from), errors.New("cuda: the peer is on another host"))
	case l.peer != sameHost: // sent before our hello arrived
	case n.kind == lend:
		return l.borrower.borrow(n)
	case n.kind == recall:
		return l.borrower.recall(n.loan)
	case n.kind == returned:
		return l.lender.returned(n.loan)
	}
	return nil
}

// locate takes the news of where the peer is.
func (l *link) locate(d distance, whyOutOfReach error) {
	l.greet()
	if l.peer, l.why = d, whyOutOfReach; d != sameHost {
		release(l.lender.writeOff()) // such a peer opens no handle
	}
}

func (l *link) Poll() bool {
	news := l.news.Load() && l.news.Swap(false)
	if news {
		l.lender.recallFreed()
		l.borrower.repay()
	}
	return l.reader.poll() || news
}

func (l *link) Arm() bool { return l.reader.arm() && !l.news.Load() }

func (l *link) Close() {
	l.reader.close()
	l.borrower.close()
	l.lender.close()
}
