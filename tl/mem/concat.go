package mem

import (
	"errors"
	"fmt"
	"math"
	"sort"
)

// A part is a buffer, never empty, and its offset in a concatenation.
type part struct {
	Buffer
	start int
}

// Concat returns a view of parts, end to end. Its element type is theirs, or
// byte if they differ. Unlike [Of] and [Strided] it allocates, so keep the
// result if it will be used often.
func Concat(parts ...Buffer) Buffer {
	if len(parts) == 0 {
		return Buffer{}
	}
	elem := parts[0].descriptor()
	kept := make([]part, 0, len(parts))
	size := 0
	for i, p := range parts {
		if err := p.Err(); err != nil {
			return p.desc.invalid(fmt.Errorf("%w (in part %d of a Concat)", err, i))
		}
		if p.shape == onDevice {
			return p.desc.invalid(fmt.Errorf("mem: part %d of a Concat is on a device: send it by itself", i))
		}
		if p.size > math.MaxInt-size {
			return elem.invalid(errors.New("mem: the length of a Concat overflows an int"))
		}
		if p.Elem() != elem.elem {
			elem = ofUint8
		}
		if p.size > 0 {
			kept = append(kept, part{p, size})
			size += p.size
		}
	}
	if len(kept) == 1 && kept[0].Elem() == elem.elem {
		return kept[0].Buffer
	}
	b := Buffer{size: size, desc: &descriptor{elem: elem.elem, elemSize: elem.elemSize, elemID: elem.elemID, parts: kept}}
	if size > 0 {
		b.shape = joined
	}
	return b
}

// moveParts is [Buffer.move] for a concatenation. All of flat is in range.
func moveParts(parts []part, flat []byte, offset int, dir direction) {
	i := sort.Search(len(parts), func(i int) bool { return parts[i].start > offset }) - 1
	for offset -= parts[i].start; len(flat) > 0; i, offset = i+1, 0 {
		flat = flat[parts[i].move(flat, offset, dir):]
	}
}
