package staging

import (
	"fmt"
	"slices"

	"github.com/tagwire/tagwire/internal/device"
)

// downloadDepth is how many slabs of a message may be on their way to the link.
const downloadDepth = 4

// A Source is the device buffer of a send.
type Source struct {
	buffer
	wake     func()
	copies   int    // that are reading it
	released func() // see Release
}

// NewSource returns a source for span. If it is Waiting, onReady is called when that ends.
// The function wake is called when a Fetch that returned nothing is worth repeating.
func (st *Stager) NewSource(span device.Span, mark device.Mark, onReady func(err error), wake func()) *Source {
	src := &Source{wake: wake}
	src.init(st, span, mark, onReady)
	return src
}

// Release calls done, at once or later, when the device has stopped reading the buffer.
// No Download holds the source.
func (src *Source) Release(done func()) {
	src.StopWaiting()
	if src.copies == 0 {
		done()
	} else {
		src.released = done
	}
}

// A Download brings the bytes of one source at a time to the host, ahead of the need for
// them. The zero Download is ready for use.
type Download struct {
	of         *Source // nil if it is idle
	slabs      []*slab // consecutive parts of the message
	allocation *allocation
	// noMemory is set once an allocation has failed. Reading ahead then uses only spare slabs.
	noMemory bool
}

// Fetch returns some of src's bytes, starting at from, and starts to download the rest up
// to to. They are valid until the next call. It returns nil if none is on the host yet.
func (d *Download) Fetch(src *Source, from, to int) ([]byte, error) {
	if d.of != src {
		d.Drop(d.of)
		d.of, d.allocation, d.noMemory = src, new(allocation), false
	}
	for len(d.slabs) > 0 && (d.slabs[0].end() <= from || d.slabs[0].offset > from) {
		d.dropFirst()
	}
	err := d.readAhead(from, to)
	if len(d.slabs) == 0 {
		return nil, err
	}
	switch s := d.slabs[0]; {
	case s.err != nil:
		return nil, fmt.Errorf("copying from the device: %w", s.err)
	case s.copying:
		return nil, nil
	default:
		return s.bytes[from-s.offset:], nil
	}
}

// readAhead starts as many copies as the limits allow.
func (d *Download) readAhead(next, to int) error {
	src, st := d.of, d.of.stager
	if len(d.slabs) > 0 {
		next = d.slabs[len(d.slabs)-1].end()
	}
	for ; next < to && d.mayTakeSlab(); next += slabSize {
		s, err := st.take(queueKey{src.span.Device(), false}, next, d.allocation, src.wake)
		if s == nil {
			d.noMemory = d.noMemory || err != nil
			return err
		}
		st.downloads++
		d.slabs = append(d.slabs, s)
		s.bytes = s.bytes[:min(slabSize, to-next)]
		s.err = st.startCopy(s, src.span, false, func(err error) { src.downloaded(s, err) })
		if s.err == nil {
			src.copies++
		}
	}
	return nil
}

func (d *Download) mayTakeSlab() bool {
	st := d.of.stager
	return len(d.slabs) == 0 ||
		len(d.slabs) < downloadDepth && st.downloads+st.allocating < maxSlabs && (!d.noMemory || len(st.spare) > 0)
}

func (src *Source) downloaded(s *slab, err error) {
	s.err = err
	src.copies--
	if s.dropped {
		src.stager.endDownload(s)
	} else {
		src.wake()
	}
	if src.copies == 0 && src.released != nil {
		src.released()
	}
}

// Drop discards what has been fetched of src, if that is the download's source.
func (d *Download) Drop(src *Source) {
	if d.of != src {
		return
	}
	for len(d.slabs) > 0 {
		d.dropFirst()
	}
	d.of = nil
}

func (d *Download) dropFirst() {
	s := d.slabs[0]
	d.slabs = slices.Delete(d.slabs, 0, 1)
	s.dropped = true
	if !s.copying {
		d.of.stager.endDownload(s)
	}
}

func (st *Stager) endDownload(s *slab) {
	st.downloads--
	st.recycle(s)
}
