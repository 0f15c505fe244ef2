package lanetest

import (
	"bytes"

	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// mapped has the peer map the exposed buffer.
func (x exposure) mapped() (data []byte, unmap func()) {
	f := x.peer.f
	if x.owner.abilities().Mapper == nil || x.peer.abilities().Mapper == nil {
		f.fatalf("only one end of a link can map")
	}
	data, unmap, err := x.peer.abilities().Mapper.Map(bytes.Clone(x.key))
	f.must("Map", err)
	if len(data) != x.exposed.buf.Len() {
		f.fatalf("Map gave %d bytes for a buffer of %d", len(data), x.exposed.buf.Len())
	}
	return data, unmap
}

// checkMap keeps two mappings, to show that unmapping one leaves the other.
func checkMap(f *fixture) {
	eachAccess(f, func(x exposure) {
		_, unmapOther := x.mapped()
		data, unmap := x.mapped()
		defer unmap()
		unmapOther()

		x.exposed.fill(2)
		want := make([]byte, exposedSize)
		x.exposed.buf.CopyOut(want, 0)
		if !bytes.Equal(data, want) {
			f.fatalf("a store by the owner does not show in the mapping")
		}
		if x.access == tl.WriteAccess {
			source := f.region(memoryKinds[0], exposedSize, 3)
			want = x.exposed.after(source, 0, exposedSize)
			source.buf.CopyOut(data, 0)
			if !bytes.Equal(x.exposed.backing, want) {
				f.fatalf("a store to the mapping left the wrong bytes in the owner's memory")
			}
		}
	})
}

func checkMapGarbageKeys(f *fixture) {
	eachExposure(f, tl.WriteAccess, func(x exposure) {
		x.survives(func() {
			for _, key := range x.garbageKeys() {
				if _, unmap, err := x.peer.abilities().Mapper.Map(key); err == nil {
					unmap()
					f.fatalf("Map succeeded with the key %x, which Expose never made", key)
				}
			}
		})
	})
}

// checkMapOutlastsOwner uses a mapping after the memory has been freed and both ends have closed.
// A link that breaks the rule crashes the test.
func checkMapOutlastsOwner(f *fixture) {
	memory, err := mem.Alloc[byte](exposedSize)
	f.must("mem.Alloc", err)
	owner, peer := f.pair()
	var data []byte
	var unmap func()
	exposed := withExposure(owner, peer, tl.WriteAccess, region{memoryKinds[len(memoryKinds)-1], mem.Of(memory), memory}, func(x exposure) {
		data, unmap = x.mapped()
	})
	f.must("mem.Free", mem.Free(memory))
	if !exposed {
		f.fatalf("the link can map, but does not expose memory from mem.Alloc")
	}
	defer unmap()
	f.must("Close", owner.close())
	f.must("Close", peer.close())
	want := body(1, exposedSize)
	copy(data, want)
	if !bytes.Equal(data, want) {
		f.fatalf("a mapping does not keep what is stored in it after Close")
	}
}
