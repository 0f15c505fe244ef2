package mem

import "unsafe"

// The loops in this file have no bounds checks. They rely on two things:
//
//   - The blocks of a strided buffer lie in the memory that its base points into, and
//     moveStrided is given a range that lies within those blocks.
//   - A pointer advances only if there is another block for it to point to, so the garbage
//     collector never sees one that is past the end of its allocation.
//
// They read and write the blocks only, never the gaps, which other goroutines may be using.

// moveStrided is [Buffer.move] for a strided buffer. All of flat is in range.
func (b Buffer) moveStrided(flat []byte, offset int, dir direction) {
	block, stride := b.shape.block(), b.shape.stride()
	at := offset / block * stride
	if skip := offset % block; skip > 0 {
		flat = flat[dir.copy(flat, bytesAt(b.base, at+skip, block-skip)):]
		at += stride
	}
	whole := len(flat) / block
	switch {
	case whole == 0:
	case dir == pack:
		copyBlocks(unsafe.Pointer(&flat[0]), unsafe.Add(b.base, at), block, stride, whole, block)
	default:
		copyBlocks(unsafe.Add(b.base, at), unsafe.Pointer(&flat[0]), stride, block, whole, block)
	}
	if rest := flat[whole*block:]; len(rest) > 0 {
		dir.copy(rest, bytesAt(b.base, at+whole*stride, len(rest)))
	}
}

func bytesAt(base unsafe.Pointer, offset, n int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(base, offset)), n)
}

// The compiler copies these structs with vector moves. For arrays of the same size it
// would call memmove.
type (
	bytes32 struct{ _0, _1 [16]byte } //nolint:unused // only copied
	bytes64 struct{ _0, _1 bytes32 }  //nolint:unused // only copied
)

// copyBlocks copies count blocks, at least one, of the given length. Short blocks get loops
// of their own, because a call to copy would cost more than the move.
func copyBlocks(dst, src unsafe.Pointer, dstStride, srcStride, count, block int) {
	switch {
	case block == 1:
		copyEach[[1]byte](dst, src, dstStride, srcStride, count)
	case block == 2:
		copyEach[[2]byte](dst, src, dstStride, srcStride, count)
	case block == 4:
		copyEach[[4]byte](dst, src, dstStride, srcStride, count)
	case block == 8:
		copyEach[[8]byte](dst, src, dstStride, srcStride, count)
	case block == 16:
		copyEach[[16]byte](dst, src, dstStride, srcStride, count)
	case block == 32:
		copyEach[bytes32](dst, src, dstStride, srcStride, count)
	case block < 4:
		copyEachInTwo[[2]byte](dst, src, dstStride, srcStride, count, block)
	case block < 8:
		copyEachInTwo[[4]byte](dst, src, dstStride, srcStride, count, block)
	case block < 16:
		copyEachInTwo[[8]byte](dst, src, dstStride, srcStride, count, block)
	case block < 32:
		copyEachInTwo[[16]byte](dst, src, dstStride, srcStride, count, block)
	case block <= 64:
		copyEachInTwo[bytes32](dst, src, dstStride, srcStride, count, block)
	case block <= 128:
		copyEachInTwo[bytes64](dst, src, dstStride, srcStride, count, block)
	default:
		for i := range count {
			copy(bytesAt(dst, i*dstStride, block), bytesAt(src, i*srcStride, block))
		}
	}
}

// copyEach copies blocks that are as long as a T, four to an iteration.
func copyEach[T any](dst, src unsafe.Pointer, dstStride, srcStride, count int) {
	for ; count > 4; count -= 4 {
		*(*T)(dst) = *(*T)(src)
		*(*T)(unsafe.Add(dst, dstStride)) = *(*T)(unsafe.Add(src, srcStride))
		*(*T)(unsafe.Add(dst, 2*dstStride)) = *(*T)(unsafe.Add(src, 2*srcStride))
		*(*T)(unsafe.Add(dst, 3*dstStride)) = *(*T)(unsafe.Add(src, 3*srcStride))
		dst, src = unsafe.Add(dst, 4*dstStride), unsafe.Add(src, 4*srcStride)
	}
	for i := range count {
		*(*T)(unsafe.Add(dst, i*dstStride)) = *(*T)(unsafe.Add(src, i*srcStride))
	}
}

// copyEachInTwo copies blocks that are between one and two Ts long. It moves the T at the
// start of each block and the T at its end, which may overlap.
func copyEachInTwo[T any](dst, src unsafe.Pointer, dstStride, srcStride, count, block int) {
	last := block - int(unsafe.Sizeof(*(*T)(src)))
	for {
		*(*T)(dst) = *(*T)(src)
		*(*T)(unsafe.Add(dst, last)) = *(*T)(unsafe.Add(src, last))
		count--
		if count == 0 {
			return
		}
		dst, src = unsafe.Add(dst, dstStride), unsafe.Add(src, srcStride)
	}
}
