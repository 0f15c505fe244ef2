package mem

// CopyOut copies bytes of b, from the given byte offset on, into dst. Like the
// built-in copy it stops at the end of either and returns the number of bytes
// copied, which is zero if offset lies outside b or b is on a device.
func (b Buffer) CopyOut(dst []byte, offset int) int { return b.move(dst, offset, pack) }

// CopyIn is the reverse of [Buffer.CopyOut]: it copies src into b.
func (b Buffer) CopyIn(src []byte, offset int) int { return b.move(src, offset, unpack) }

// A direction says which way bytes go between a buffer and a flat slice.
type direction bool

const (
	pack   direction = false // from the buffer
	unpack direction = true  // into the buffer
)

func (dir direction) copy(flat, view []byte) int {
	if dir == pack {
		return copy(flat, view)
	}
	return copy(view, flat)
}

// move copies between flat and the bytes of b from offset on.
func (b Buffer) move(flat []byte, offset int, dir direction) int {
	if offset < 0 || offset >= b.size || b.shape == onDevice {
		return 0
	}
	if view, ok := b.Bytes(); ok {
		return dir.copy(flat, view[offset:])
	}
	flat = flat[:min(len(flat), b.size-offset)]
	switch b.shape {
	case joined:
		b.moveParts(flat, offset, dir)
	case stacked:
		b.movePlanes(flat, offset, dir)
	default:
		b.moveStrided(flat, offset, dir)
	}
	return len(flat)
}
