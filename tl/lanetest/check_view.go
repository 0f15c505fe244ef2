package lanetest

import (
	"bytes"

	"github.com/tagwire/tagwire/tl"
)

// A viewRecorder is a sink that keeps what it is shown.
type viewRecorder struct {
	calls, offset int
	data          []byte
}

func (v *viewRecorder) Consume(offset int, data []byte) {
	v.calls, v.offset, v.data = v.calls+1, offset, bytes.Clone(data)
}

// checkView lets a lane refuse to show memory that is not contiguous.
func checkView(f *fixture) {
	const offset, n = 24, 3 * strideBlock
	eachExposure(f, tl.ReadAccess, func(x exposure) {
		link := x.peer.abilities().Viewer
		whole, contiguous := x.exposed.buf.Bytes()
		if !contiguous {
			return
		}
		var v viewRecorder
		f.must("View", link.View(&v, x.key, offset, n))
		if v.calls != 1 || v.offset != offset || !bytes.Equal(v.data, whole[offset:offset+n]) {
			f.fatalf("View of %d bytes at %d made %d calls, the last with %d bytes at %d, or gave wrong bytes",
				n, offset, v.calls, len(v.data), v.offset)
		}
		for _, bad := range [][2]int{{-1, 8}, {0, -1}, {exposedSize - 4, 8}} {
			if link.View(&v, x.key, bad[0], bad[1]) == nil || v.calls != 1 {
				f.fatalf("View showed %d bytes at %d of a buffer of %d", bad[1], bad[0], exposedSize)
			}
		}
	})
}
