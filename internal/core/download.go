package core

import (
	"fmt"
	"slices"
)

// downloadDepth is how many slabs of a message may be on their way to the link.
const downloadDepth = 4

// A download brings one send's bytes to the host, ahead of the link's need for them.
type download struct {
	of    *outbound // nil if it is idle
	slabs []*slab   // consecutive parts of the message
}

// fetch returns some of a send's bytes, starting at from, and sets about getting
// the rest up to to. If there are none yet, the pump runs when there are.
func (d *download) fetch(o *outbound, from, to int) ([]byte, error) {
	if d.of != o {
		d.reset()
		d.of = o
	}
	for len(d.slabs) > 0 && (d.slabs[0].end() <= from || d.slabs[0].offset > from) {
		d.dropFirst()
	}
	next := from
	if len(d.slabs) > 0 {
		next = d.slabs[len(d.slabs)-1].end()
	}
	for st := o.stager; next < to && (len(d.slabs) == 0 || len(d.slabs) < downloadDepth && st.downloads < maxSlabs); next += slabSize {
		s, err := st.take(o.span.Device(), next)
		if err != nil {
			if len(d.slabs) == 0 {
				return nil, err
			}
			break
		}
		st.downloads++
		d.slabs = append(d.slabs, s)
		s.bytes = s.bytes[:min(slabSize, to-next)]
		s.err = st.copy(s, o.span, false, func(err error) {
			s.copying, s.err = nil, err
			o.send.session.schedule()
		})
	}

	switch s := d.slabs[0]; {
	case s.err != nil:
		return nil, fmt.Errorf("copying from the device: %w", s.err)
	case s.copying != nil:
		return nil, nil
	default:
		return s.bytes[from-s.offset:], nil
	}
}

func (s *slab) end() int { return s.offset + len(s.bytes) }

func (d *download) dropFirst() {
	st, s := d.of.stager, d.slabs[0]
	if s.copying != nil {
		_ = st.wait(s.copying) // its bytes are not wanted
	}
	d.slabs = slices.Delete(d.slabs, 0, 1)
	st.downloads--
	st.spare = append(st.spare, s)
}

// reset returns once the device has let go of the send's buffer.
func (d *download) reset() {
	for len(d.slabs) > 0 {
		d.dropFirst()
	}
	d.of = nil
}
