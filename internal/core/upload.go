package core

import (
	"fmt"
	"slices"
)

// store takes bytes of the message. Pieces that follow one another share a slab,
// which is uploaded once it is full. A failure is left in in.err.
func (in *inbound) store(data []byte, offset int) {
	for len(data) > 0 && in.err == nil {
		if in.filling != nil && in.filling.end() != offset {
			in.upload()
		}
		if in.filling == nil && !in.takeSlab(offset) {
			return
		}
		s := in.filling
		n := min(len(data), slabSize-len(s.bytes))
		s.bytes, data, offset = append(s.bytes, data[:n]...), data[n:], offset+n
		if len(s.bytes) == slabSize {
			in.upload()
		}
	}
}

// takeSlab waits for the oldest upload if it must. A link cannot be made to keep a
// frame, so that is what slows a peer that is faster than the bus.
func (in *inbound) takeSlab(offset int) bool {
	st := in.stager
	if len(st.uploads) == maxSlabs {
		st.finishUpload(st.uploads[0])
	}
	s, err := st.take(in.span.Device(), offset)
	if err != nil && len(st.uploads) > 0 {
		st.finishUpload(st.uploads[0])
		s, err = st.take(in.span.Device(), offset)
	}
	if err != nil {
		in.err = err
		return false
	}
	s.into, in.filling = in, s
	in.slabs++
	st.uploads = append(st.uploads, s)
	return true
}

// upload sends off the slab that is being filled.
func (in *inbound) upload() {
	st, s := in.stager, in.filling
	in.filling = nil
	if err := st.copy(s, in.span, true, func(err error) { st.uploaded(s, err) }); err != nil {
		st.uploaded(s, err)
	}
}

// finishUpload returns once a slab is spare again.
func (st *stager) finishUpload(s *slab) {
	if s.into.filling == s {
		s.into.upload()
	}
	if s.copying != nil {
		st.uploaded(s, st.wait(s.copying))
	}
}

func (st *stager) uploaded(s *slab, err error) {
	in := s.into
	s.copying, s.into = nil, nil
	st.uploads = slices.DeleteFunc(st.uploads, func(other *slab) bool { return other == s })
	st.spare = append(st.spare, s)
	if err != nil && in.err == nil {
		in.err = fmt.Errorf("copying to the device: %w", err)
	}
	if in.slabs--; in.slabs == 0 && in.stored {
		in.complete()
	}
}
