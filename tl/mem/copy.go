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
	if b.shape == joined {
		moveParts(b.desc.parts, flat, offset, dir)
	} else {
		b.moveStrided(flat, offset, dir)
	}
	return len(flat)
}

// moveStrided is [Buffer.move] for a strided buffer. All of flat is in range.
func (b Buffer) moveStrided(flat []byte, offset int, dir direction) {
	view, block, stride := b.extent(), b.shape.block(), b.shape.stride()
	at := offset / block * stride
	if skip := offset % block; skip > 0 {
		flat = flat[dir.copy(flat, view[at+skip:at+block]):]
		at += stride
	}
	whole := len(flat) / block
	switch {
	case whole == 0:
	case dir == pack:
		copyBlocks(flat, block, view[at:], stride, whole, block)
	default:
		copyBlocks(view[at:], stride, flat, block, whole, block)
	}
	if rest := flat[whole*block:]; len(rest) > 0 {
		dir.copy(rest, view[at+whole*stride:])
	}
}

// copyBlocks copies count blocks. Blocks of one number, as in a matrix's column,
// get loops of their own, because a call to copy would cost more than the move.
func copyBlocks(dst []byte, dstStride int, src []byte, srcStride, count, block int) {
	switch block {
	case 4:
		for i := range count {
			*(*[4]byte)(dst[i*dstStride:]) = [4]byte(src[i*srcStride:])
		}
	case 8:
		for i := range count {
			*(*[8]byte)(dst[i*dstStride:]) = [8]byte(src[i*srcStride:])
		}
	default:
		for i := range count {
			copy(dst[i*dstStride:][:block], src[i*srcStride:])
		}
	}
}
