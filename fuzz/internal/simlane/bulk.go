package simlane

import "github.com/tagwire/tagwire/tl"

// bulkStreams is how many streams carry a link's bulk frames.
const bulkStreams = 2

// A bulkLink is an end that is [tl.Bulk]. Its bulk frames go on further links, whose
// steps are as free as any, so that they overtake each other and ordinary frames.
type bulkLink struct {
	flusher
	ended [1 + bulkStreams]error // as each Poll reported: the link's own, then the streams'
	holds [bulkStreams]uint64    // the number, from 1, of the frame that a stream holds, or 0
	sent  uint64
}

// all returns the end, and those of its streams.
func (l *link) all() []*link { return append([]*link{l}, l.streams...) }

func (b *bulkLink) Start(r tl.Receiver) {
	for _, l := range b.all() {
		l.Start(r)
	}
}

func (b *bulkLink) SendBulk(h tl.Header, body []byte) bool {
	for i, l := range b.streams {
		if l.Send(h, body) {
			b.sent++
			if !(flusher{l}).Flush() {
				b.holds[i] = b.sent
			}
			return true
		}
	}
	return false
}

func (b *bulkLink) FlushBulk() uint64 {
	gone := b.sent
	for i, l := range b.streams {
		if b.holds[i] == 0 || (flusher{l}).Flush() {
			b.holds[i] = 0
		} else {
			gone = min(gone, b.holds[i]-1)
		}
	}
	return gone
}

// Poll stops at the first stream that has something, since the receiver may have
// asked for no more.
func (b *bulkLink) Poll() (progressed bool, err error) {
	for i, l := range b.all() {
		progressed, b.ended[i] = l.Poll()
		if progressed {
			return true, nil
		}
	}
	return false, b.lastError()
}

// lastError is nil until every stream has ended.
func (b *bulkLink) lastError() error {
	for _, err := range b.ended {
		if err == nil {
			return nil
		}
	}
	return b.ended[0]
}

func (b *bulkLink) Arm() bool {
	for i, l := range b.all() {
		if b.ended[i] == nil && !l.Arm() {
			return false
		}
	}
	return b.lastError() == nil
}

func (b *bulkLink) Close() error {
	for _, l := range b.all() {
		_ = l.Close() // never fails
	}
	return nil
}
