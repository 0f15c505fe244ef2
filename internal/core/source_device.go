package core

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/device/devbuf"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/staging"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/rndv"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

var errPeerDidNotRead = errors.New("the peer could not read the buffer; its own endpoint says why")

// A deviceSource is a send from device memory. The peer's device lane reads it, or else
// it is staged through the host.
//
// A send whose stream is busy is announced all the same, so that it keeps its place
// in the order and holds up nothing. Its key or its pieces follow.
type deviceSource struct {
	send    *send
	buffer  *staging.Source
	owesKey bool // the announcement promised a Key frame
}

// hasDeviceBytes reports whether buf is on a device and not empty.
func hasDeviceBytes(buf mem.Buffer) bool { return buf.OnDevice() && buf.Len() > 0 }

// markStream marks the work on a buffer's stream, and returns nil if there is none. That must
// happen within the user's call and may wait for the driver, so it releases the lock meanwhile.
func (w *Worker) markStream(span device.Span) (device.Mark, error) {
	if span.Stream() == device.NoStream {
		return nil, nil
	}
	w.Unlock()
	defer w.Lock()
	return staging.MarkStream(span)
}

// useDevice prepares a send of device memory that has been admitted. It releases the lock at
// times, and so admits the send again.
func (s *send) useDevice(sc *Scope, sess *Session, buf mem.Buffer) error {
	span := devbuf.Span(buf)
	mark, err := sess.worker.markStream(span)
	if err != nil {
		return sess.errorf("%w", err)
	}
	if err := cmp.Or(sc.refusal, sess.admit(buf)); err != nil {
		releaseMark(mark)
		return err
	}
	src := &deviceSource{send: s}
	src.buffer = sess.worker.staging().NewSource(span, mark, src.streamDone, sess.schedule)
	s.device = src
	return nil
}

func releaseMark(mark device.Mark) {
	if mark != nil {
		mark.Release()
	}
}

func (src *deviceSource) streamDone(err error) {
	s, sess := src.send, src.send.session
	switch {
	case err != nil:
		s.bufferFailed(err)
	case !s.announced:
	case s.machine.Matched():
		sess.out.active.push(&s.node)
	case src.owesKey:
		src.sendKey()
	}
	sess.processNow()
}

// sendKey queues the Key frame that the announcement promised, once the buffer is registered.
func (src *deviceSource) sendKey() {
	s, sess := src.send, src.send.session
	if !s.exposure.expose(sess, s.buf, tl.ReadAccess) {
		s.exposure.registration.then = func() {
			if !s.machine.Matched() { // a receive into host memory does not wait for the key
				src.sendKey()
				sess.processNow()
			}
		}
		return
	}
	s.machine = rndv.NewSender(s.buf.Len(), src.exposed())
	sess.control = append(sess.control, frame{wire.Header(wire.Key, s.number, 0, 0), slices.Clone(s.exposure.key)})
}

func (src *deviceSource) announce() stepResult {
	s, sess := src.send, src.send.session
	if sess.triesDeviceLane() && !src.waiting() && !s.triedExpose {
		s.triedExpose = s.exposure.expose(sess, s.buf, tl.ReadAccess)
		if !s.triedExpose {
			return bufferNotReady
		}
	}
	src.owesKey = sess.triesDeviceLane() && src.waiting()
	// Exposing may have queued notes, which the peer needs before the key.
	if sess.sendControl()&linkFull != 0 || !sess.emitAnnouncement(s, s.exposure.key, src.owesKey || src.exposed()) {
		return linkFull
	}
	return progressed
}

func (src *deviceSource) whole() ([]byte, stepResult, error) {
	data, err := src.send.session.devices.eager.Fetch(src.buffer, 0, src.send.buf.Len())
	return data, unlessFetched(data), err
}

func (src *deviceSource) piece(offset, n int) ([]byte, stepResult, error) {
	s := src.send
	end := offset + s.machine.Next(math.MaxInt).Len
	if s.node.next != nil { // another send is next, so bytes fetched beyond this turn would be dropped
		end = min(end, (offset>>turnBits+1)<<turnBits)
	}
	data, err := s.session.devices.pieces.Fetch(src.buffer, offset, end)
	return data[:min(n, len(data))], unlessFetched(data), err
}

// unlessFetched returns the obstacle to sending what a Fetch has returned.
func unlessFetched(data []byte) stepResult {
	if data == nil {
		return bufferNotReady
	}
	return 0
}

// startWrite fails, since no lane writes from a device. The bytes then go as pieces.
func (src *deviceSource) startWrite() rndv.Step {
	src.send.machine.Failed(rndv.Step{Action: rndv.Write})
	return rndv.Step{}
}

func (src *deviceSource) wasRead(n int) {
	var err error
	if n == 0 {
		err = errPeerDidNotRead
	}
	src.send.session.recordDeviceResult(err)
}

func (src *deviceSource) waiting() bool { return src.buffer.Waiting() }
func (src *deviceSource) exposed() bool { return src.send.exposure.exposed() }

func (src *deviceSource) withdraw() {
	d := &src.send.session.devices
	src.buffer.StopWaiting()
	d.eager.Drop(src.buffer)
	d.pieces.Drop(src.buffer)
	hostSource{src.send}.withdraw()
}

func (src *deviceSource) complete(status request.Status, err error) {
	s := src.send
	s.completing = true
	src.buffer.Release(func() {
		s.device, s.completing = nil, false
		s.Complete(status, err)
	})
}
