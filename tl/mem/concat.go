package mem

import (
	"errors"
	"fmt"
	"math"
	"sort"
	"unsafe"
)

// A part is what copying needs to know of one buffer in a concatenation. It is never empty.
//
// The base of a concatenation points to an array of parts, so that making one takes a single
// allocation. The first element is a header: its end is zero, which is where the next part
// starts, and its shape is the length of the array.
type part struct {
	base  unsafe.Pointer
	end   int // the offset in the concatenation of the byte after this part
	shape shape
}

// Concat returns a view of parts, end to end. Its element type is theirs, or
// byte if they differ. Unlike [Of] and [Strided] it allocates, once, for its own
// copy of the list. Keep the result if it will be used often, or use a [PartList] if
// the parts differ from one message to the next. Listing a part costs about as much as
// copying a kilobyte, so shorter parts that are sent only once are quicker to pack by hand.
func Concat(parts ...Buffer) Buffer {
	var list PartList
	return list.Concat(parts...)
}

// A PartList holds the list of a concatenation's parts, so that one message after another
// can use the same memory for it. The zero PartList is ready to use.
type PartList struct{ parts []part }

// Concat is like the function [Concat], but allocates only when it is given more parts than
// ever before. It overwrites the list of the buffer that it last returned, so that buffer must
// no longer be in use: not by a pending operation, and not as one of parts.
func (l *PartList) Concat(parts ...Buffer) Buffer {
	if len(parts) == 0 {
		return Buffer{}
	}
	elem := parts[0].descriptor()
	if len(l.parts) <= len(parts) {
		l.parts = make([]part, 1+len(parts))
	}
	kept := l.parts
	n, size := 1, 0
	for i, p := range parts {
		switch {
		case p.shape == invalid:
			return p.desc.invalid(fmt.Errorf("%w (in part %d of a Concat)", p.desc.err, i))
		case p.shape == onDevice:
			return p.desc.invalid(fmt.Errorf("mem: part %d of a Concat is on a device: send it by itself", i))
		case p.size > math.MaxInt-size:
			return elem.invalid(errors.New("mem: the length of a Concat overflows an int"))
		}
		if p.desc != elem && elem != ofUint8 && p.Elem() != elem.elem {
			elem = ofUint8
		}
		if p.size > 0 {
			size += p.size
			kept[n] = part{p.base, size, p.shape}
			n++
		}
	}
	switch count := n - 1; count { // without the header
	case 0:
		return Buffer{desc: elem}
	case 1:
		return Buffer{base: kept[1].base, size: size, shape: kept[1].shape, desc: elem}
	}
	kept[0].shape = shape(n)
	return Buffer{base: unsafe.Pointer(&kept[0]), size: size, shape: joined, desc: elem}
}

// moveParts is [Buffer.move] for a concatenation. All of flat is in range.
func (b Buffer) moveParts(flat []byte, offset int, dir direction) {
	header := (*part)(b.base)
	parts := unsafe.Slice(header, header.shape)
	i := 1
	if offset > 0 {
		i = sort.Search(len(parts), func(i int) bool { return parts[i].end > offset })
	}
	for start := parts[i-1].end; len(flat) > 0; i++ {
		p := &parts[i]
		n := min(p.end-offset, len(flat))
		if p.shape == contiguous {
			dst, src := unsafe.Pointer(&flat[0]), unsafe.Add(p.base, offset-start)
			if dir == unpack {
				dst, src = src, dst
			}
			if 8 <= n && n <= 16 { // two moves, which may overlap, cost less than a call
				*(*[8]byte)(dst) = *(*[8]byte)(src)
				*(*[8]byte)(unsafe.Add(dst, n-8)) = *(*[8]byte)(unsafe.Add(src, n-8))
			} else {
				copy(bytesAt(dst, 0, n), bytesAt(src, 0, n))
			}
		} else {
			Buffer{base: p.base, size: p.end - start, shape: p.shape}.move(flat, offset-start, dir)
		}
		flat, start, offset = flat[n:], p.end, p.end
	}
}
