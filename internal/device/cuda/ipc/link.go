package ipc

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tagwire/tagwire/internal/device"
)

// A link is a [device.Link]. The worker's lock guards it, except for the field changed.
type link struct {
	lane *Lane
	host device.Host

	sentHello bool // this side's hello has been sent
	peer      distance
	why       error // why the peer is out of reach

	// changed is set by other goroutines, when exported memory is freed or a handle has closed.
	changed atomic.Bool

	exporter exporter
	importer importer
	reader   reader
}

func newLink(lane *Lane, host device.Host) *link {
	l := &link{lane: lane, host: host}
	l.exporter = exporter{link: l, exposed: map[token]*exposure{}, byBase: map[uint64]*export{}, recalled: map[exportID]*export{}}
	l.importer = importer{link: l, imports: map[exportID]*importedAlloc{}}
	l.reader = reader{link: l, wake: host.Wake, reads: map[device.Completion]*read{}}
	return l
}

// signal has the next Poll look at exports and handles. Any goroutine may call it.
func (l *link) signal() {
	l.changed.Store(true)
	l.host.Wake()
}

func (l *link) send(n note) { l.host.Note(n.bytes()) }

func (l *link) sendHello() {
	if !l.sentHello {
		l.sentHello = true
		l.send(note{kind: hello, from: self()})
	}
}

func (l *link) Expose(key []byte, s device.Span) ([]byte, error) {
	if l.peer == outOfReach {
		return key, l.why
	}
	l.sendHello()
	k, err := l.exporter.expose(s)
	if err != nil {
		return key, err
	}
	return k.append(key), nil
}

func (l *link) Revoke(key []byte) {
	if k, err := parseKey(key); err == nil {
		l.exporter.revoke(k.token)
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
		from, err = l.importer.claim(k, dst.Len())
	case outOfReach:
		err = l.why
	case unknownDistance:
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
	case errors.Is(err, errNoteVersion) && (l.peer == unknownDistance || l.peer == outOfReach):
		l.locate(outOfReach, err)
	case err != nil:
		return err
	case (n.kind == hello) != (l.peer == unknownDistance):
		return errors.New("cuda: the peer's notes must begin with one hello")
	case n.kind == hello:
		l.locate(self().distanceTo(n.from), errors.New("cuda: the peer is on another host"))
	case l.peer != sameHost: // sent before our hello arrived
	case n.kind == exported:
		return l.importer.add(n)
	case n.kind == recall:
		return l.importer.recall(n.export)
	case n.kind == returned:
		return l.exporter.returned(n.export)
	}
	return nil
}

// locate records where the peer is.
func (l *link) locate(d distance, whyOutOfReach error) {
	l.sendHello()
	l.peer, l.why = d, whyOutOfReach
	if d != sameHost {
		release(l.exporter.forgetAll()) // such a peer opens no handle
	}
}

func (l *link) Poll() bool {
	changed := l.changed.Load() && l.changed.Swap(false)
	if changed {
		l.exporter.recallFreed()
		l.importer.acknowledgeClosed()
	}
	return l.reader.poll() || changed
}

func (l *link) Arm() bool { return l.reader.arm() && !l.changed.Load() }

func (l *link) Close() {
	l.reader.close()
	l.importer.close()
	l.exporter.close()
}
