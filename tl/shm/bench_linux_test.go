package shm

import (
	"testing"

	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// The benchmarks of package ring cover frames.

// One operation is a frame to a side that has asked for a doorbell.
func BenchmarkDoorbell(b *testing.B) {
	from, to := linkPair(b, openLane(b))
	b.ReportAllocs()
	for b.Loop() {
		to.Arm()
		from.Send(tl.Header{}, nil)
		to.Signalled()
		if _, err := to.Poll(); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	owner, writer := linkPair(b, openLane(b))
	key := owner.expose(b, alloc(b, tl.MaxCopy), tl.WriteAccess)
	src := mem.Of(make([]byte, tl.MaxCopy))
	b.SetBytes(tl.MaxCopy)
	b.ReportAllocs()
	for b.Loop() {
		if err := writer.Write(src, key, 0, tl.MaxCopy); err != nil {
			b.Fatal(err)
		}
	}
}
