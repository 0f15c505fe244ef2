package collectives

// A message is cut into pieces at multiples of 8 bytes, and the pieces may come in any
// order. So an element whose size does not divide 8 may come in fragments, which are
// put together here before an operator sees it.

// fragments holds the elements of one message that have come in part. The zero value is empty.
type fragments struct {
	partial map[int]partialElement // by offset in the message
	spare   [][]byte
}

type partialElement struct {
	data   []byte
	filled int
}

// consume takes a piece of a message whose elements have size bytes. It passes on the
// whole elements in the piece where they lie, and any others that the piece completes.
func (f *fragments) consume(reduce func(offset int, elements []byte), size, offset int, data []byte) {
	for len(data) > 0 {
		within := offset % size
		n := len(data) - len(data)%size
		if within == 0 && n > 0 {
			reduce(offset, data[:n])
		} else {
			n = min(len(data), size-within)
			if element := f.add(size, offset-within, within, data[:n]); element != nil {
				reduce(offset-within, element)
			}
		}
		offset, data = offset+n, data[n:]
	}
}

// add stores part of the element at an offset. If that completes the element it
// returns it, valid until the next call.
func (f *fragments) add(size, offset, within int, part []byte) []byte {
	e, begun := f.partial[offset]
	if !begun {
		e.data = f.buffer(size)
	}
	e.filled += copy(e.data[within:], part)
	if e.filled >= size {
		delete(f.partial, offset)
		f.spare = append(f.spare, e.data)
		return e.data
	}
	if f.partial == nil {
		f.partial = map[int]partialElement{}
	}
	f.partial[offset] = e
	return nil
}

func (f *fragments) buffer(size int) []byte {
	var b []byte
	if last := len(f.spare) - 1; last >= 0 {
		b, f.spare = f.spare[last], f.spare[:last]
	}
	if cap(b) < size {
		return make([]byte, size)
	}
	return b[:size]
}
