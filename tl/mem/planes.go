package mem

import "unsafe"

// A planeStack is what the base of a stacked buffer points to. Such a buffer is evenly spaced
// planes, each laid out like the first, and all within the memory that the first points into.
type planeStack struct {
	first  Buffer // strided
	stride int    // bytes from one plane to the next
}

// stack returns a view of count planes, which must all lie in the slice that first views.
func stack(first Buffer, count, stride int) Buffer {
	planes := &planeStack{first, stride * first.desc.elemSize}
	return Buffer{base: unsafe.Pointer(planes), size: count * first.size, shape: stacked, desc: first.desc}
}

// movePlanes is [Buffer.move] for a stacked buffer. All of flat is in range.
func (b Buffer) movePlanes(flat []byte, offset int, dir direction) {
	planes := (*planeStack)(b.base)
	plane := planes.first
	block, stride := plane.shape.block(), plane.shape.stride()
	blocks := plane.size / block
	for i, skip := offset/plane.size, offset%plane.size; len(flat) > 0; i, skip = i+1, 0 {
		plane.base = unsafe.Add(planes.first.base, i*planes.stride)
		n := min(len(flat), plane.size-skip)
		switch {
		case n < plane.size:
			plane.moveStrided(flat[:n], skip, dir)
		case dir == pack:
			copyBlocks(unsafe.Pointer(&flat[0]), plane.base, block, stride, blocks, block)
		default:
			copyBlocks(plane.base, unsafe.Pointer(&flat[0]), stride, block, blocks, block)
		}
		flat = flat[n:]
	}
}
