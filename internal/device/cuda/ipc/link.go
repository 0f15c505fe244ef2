package ipc

import (
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/device/cuda/gpu"
	"github.com/tagwire/tagwire/internal/device/devbuf"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// A link is a [tl.DeviceLink]. The worker's lock guards it, except for the field changed.
type link struct {
	lane     *Lane
	endpoint tl.DeviceEndpoint

	sentHello bool // this side's hello has been sent
	peer      distance
	why       error // why the peer is out of reach

	// changed is set by other goroutines, when exported memory is freed or a handle has closed.
	changed atomic.Bool

	exporter exporter
	importer importer
	reader   reader
}

func newLink(lane *Lane, endpoint tl.DeviceEndpoint) *link {
	l := &link{lane: lane, endpoint: endpoint}
	l.exporter = exporter{link: l, exposed: map[token]*exposure{}, byBase: map[uint64]*export{}, recalled: map[exportID]*export{}}
	l.importer = importer{link: l, imports: map[exportID]*importedAlloc{}}
	l.reader = reader{link: l, background: background{wake: endpoint.Wake}, reads: map[tl.Completion]*read{}}
	return l
}

// signal has the next Poll look at exports and handles. Any goroutine may call it.
func (l *link) signal() {
	l.changed.Store(true)
	l.endpoint.Wake()
}

func (l *link) send(n note) { l.endpoint.SendNote(n.bytes()) }

func (l *link) sendHello() {
	if !l.sentHello {
		l.sentHello = true
		l.send(note{kind: hello, from: self()})
	}
}

var errReadsOnly = errors.New("cuda: the lane does not write a peer's memory")

func (l *link) Expose(key []byte, buf mem.Buffer, access tl.Access) ([]byte, bool) {
	if access != tl.ReadAccess {
		return key, l.report(errReadsOnly)
	}
	key, err := l.expose(key, devbuf.Span(buf), (*gpu.Device).Export)
	return key, l.report(err)
}

// report tells the worker why a buffer was not exposed, and reports whether it was.
func (l *link) report(err error) (exposed bool) {
	if err != nil {
		l.endpoint.Refused(err)
	}
	return err == nil
}

func (l *link) expose(key []byte, s device.Span, handleOf handleFunc) ([]byte, error) {
	if l.peer == outOfReach {
		return key, l.why
	}
	l.sendHello()
	k, err := l.exporter.expose(s, handleOf)
	if err != nil {
		return key, err
	}
	return k.append(key), nil
}

func (l *link) Revoke(key []byte) (finish func() error) {
	if k, err := parseKey(key); err == nil {
		l.exporter.revoke(k.token)
	}
	return nil
}

// MaxTransferLen sets no limit, since the link cuts a read into pieces itself.
func (*link) MaxTransferLen() int { return math.MaxInt }

func (l *link) StartTransfer(t tl.Transfer, done tl.Completion) (pending bool, err error) {
	local := devbuf.Span(t.Local)
	switch {
	case t.Access != tl.ReadAccess:
		return false, errReadsOnly
	case t.Len <= 0 || t.LocalOffset < 0 || t.Len > local.Len()-t.LocalOffset:
		return false, fmt.Errorf("cuda: a read of %d bytes at %d, into %d bytes of a GPU", t.Len, t.LocalOffset, local.Len())
	}
	err = l.startRead(local.Part(t.LocalOffset, t.Len), t.Key, t.RemoteOffset, done)
	return err == nil, err
}

// startRead begins to fill dst from an offset in what the peer exposed under key.
func (l *link) startRead(dst device.Span, key []byte, offset int, done tl.Completion) error {
	k, err := parseKey(key)
	if err != nil {
		return err
	}
	if offset < 0 || dst.Len() > k.length-offset {
		return fmt.Errorf("cuda: a read of %d bytes at %d, where the peer exposed %d", dst.Len(), offset, k.length)
	}
	var from source
	switch l.peer {
	case sameProcess:
		from, err = claim(k.token, offset, dst.Len())
	case sameHost:
		from, err = l.importer.claim(k, offset, dst.Len())
	case outOfReach:
		err = l.why
	case unknownDistance:
		err = errors.New("cuda: the peer sent a key without saying where it is")
	}
	if err != nil {
		return err
	}
	l.reader.start(dst, from, done)
	return nil
}

func (l *link) StopTransfer(done tl.Completion) { l.reader.stop(done) }

func (l *link) DeliverNote(body []byte) error {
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
