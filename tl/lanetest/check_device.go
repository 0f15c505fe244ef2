package lanetest

import (
	"bytes"
	"time"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/tl"
)

var deviceChecks = []check{
	{"DeviceRead", checkDeviceRead},
	{"DeviceOffsets", checkDeviceOffsets},
	{"DeviceManyReads", checkDeviceManyReads},
	{"DeviceBadKeys", checkDeviceBadKeys},
	{"DeviceRevoke", checkDeviceRevoke},
	{"DeviceStop", checkDeviceStop},
	{"DeviceClose", checkDeviceClose},
	{"DevicePeerGone", checkDevicePeerGone},
	{"DeviceIdle", checkDeviceIdle},
	{"DeviceSignals", checkDeviceSignals},
}

// longRead is long enough that a read is usually still under way at the next call.
const longRead = 4<<20 + 3

// checkDeviceRead reads whole spans and the start of them, each way and within one device.
func checkDeviceRead(f *fixture) {
	a, b := f.devicePair()
	for _, way := range []struct{ from, to, dstOn *deviceEnd }{{a, b, b}, {b, a, a}, {a, b, a}} {
		src, dst := way.from.region(longRead, 1), way.dstOn.region(longRead, 2)
		key, _ := way.from.expose(src.span)
		for _, n := range []int{1, 4097, longRead} {
			r := way.to.read(dst.span.Part(0, n), key)
			f.must("a read", r.wait())
			if !dst.holds(dst.after(src, n)) {
				f.fatalf("a read of %d bytes left the wrong bytes", n)
			}
			expectRoute(f, r.route, src.span.Device(), dst.span.Device())
		}
		if !src.holds(src.initial) {
			f.fatalf("a read changed the exposed memory")
		}
	}
}

func expectRoute(f *fixture, route tl.Route, from, to device.Device) {
	valid := len(route.Paths) > 0 && route.Way != "host" && (route.Way == "copy") == (from == to)
	for _, path := range route.Paths {
		valid = valid && len(path) > 0 && path[0] == from.UUID().String() && path[len(path)-1] == to.UUID().String()
	}
	if !valid {
		f.fatalf("a read from %v to %v reported the route %v", from.UUID(), to.UUID(), route)
	}
}

// checkDeviceOffsets reads the end of a span, and then tries to read past it.
func checkDeviceOffsets(f *fixture) {
	const size, offset = 1000, 333
	a, b := f.devicePair()
	src, dst := a.region(size, 1), b.region(size+1, 2)
	key, _ := a.expose(src.span)
	f.must("a read at an offset", b.readAt(dst.span.Part(0, size), key, offset).wait())
	want := dst.after(src, size)
	copy(want, dst.initial[:guard+offset])
	if !dst.holds(want) {
		f.fatalf("a read at an offset left the wrong bytes")
	}
	if b.readAt(dst.span, key, offset).wait() == nil {
		f.fatalf("a read at an offset succeeded past the end of the exposed memory")
	}
}

func checkDeviceManyReads(f *fixture) {
	const size = 1001
	count := rounds(300)
	a, b := f.devicePair()
	src, dst := a.region(count*size, 1), b.region(count*size, 2)
	var reads []*deviceRead
	for i := range count {
		key, _ := a.expose(src.span.Part(i*size, size))
		reads = append(reads, b.read(dst.span.Part(i*size, size), key))
	}
	for _, r := range reads {
		f.must("one of many reads", r.wait())
	}
	if !dst.holds(dst.after(src, count*size)) {
		f.fatalf("many reads at once left the wrong bytes")
	}
}

func checkDeviceBadKeys(f *fixture) {
	const size = 256
	a, b := f.devicePair()
	src, dst := a.region(size, 1), b.region(size+1, 2)
	key, _ := a.expose(src.span)
	bad := [][]byte{nil, key[:len(key)/2], bytes.Repeat([]byte{0xff}, len(key)), body(0, 10*tl.MaxKey)}
	for seed := range rounds(20) {
		bad = append(bad, body(seed, len(key)))
	}
	for _, garbage := range bad {
		if b.read(dst.span.Part(0, 8), garbage).wait() == nil {
			f.fatalf("a read succeeded with the key %x, which Expose never made", garbage)
		}
	}
	// No altered key may give access to the guard bytes.
	for i := range len(key) + 1 {
		altered := bytes.Clone(key)
		if i < len(key) {
			altered[i] ^= 1
		}
		if b.read(dst.span, altered).wait() == nil {
			f.fatalf("a read of %d bytes succeeded with %d exposed, by the key %x", size+1, size, altered)
		}
	}
	if !dst.holds(dst.initial) {
		f.fatalf("a read with a bad key changed its buffer")
	}
	f.must("a read after bad ones", b.read(dst.span.Part(0, size), key).wait())
}

// checkDeviceRevoke reads as a receiver does that has yet to hear of a cancelled send.
func checkDeviceRevoke(f *fixture) {
	a, b := f.devicePair()
	src, dst := a.region(longRead, 1), b.region(longRead, 2)
	key, revoke := a.expose(src.span)
	during := b.read(dst.span, key)
	revoke()
	_ = during.wait() // these may fail, or bring anything
	_ = b.read(dst.span, key).wait()

	key, _ = a.expose(src.span)
	f.must("a read of memory that was exposed again", b.read(dst.span, key).wait())
	if !dst.holds(dst.after(src, longRead)) {
		f.fatalf("a read of memory that was exposed again left the wrong bytes")
	}
}

func checkDeviceStop(f *fixture) {
	a, b := f.devicePair()
	src, dst := a.region(longRead, 1), b.region(longRead, 2)
	key, _ := a.expose(src.span)
	for turns := range 3 {
		r := b.read(dst.span, key)
		for range turns {
			b.work()
		}
		if !r.ended {
			b.link.StopTransfer(r)
		}
		if r.wait() == nil && !dst.holds(dst.after(src, longRead)) {
			f.fatalf("a stopped read reported success, and left the wrong bytes")
		}
		expectNoMoreWrites(f, dst, "a stopped read had ended")
	}
}

// expectNoMoreWrites refills dst, and checks that it stays so.
func expectNoMoreWrites(f *fixture, dst deviceRegion, when string) {
	dst.write(dst.initial)
	time.Sleep(shortWait)
	if !dst.holds(dst.initial) {
		f.fatalf("bytes landed after %s", when)
	}
}

func checkDeviceClose(f *fixture) {
	a, b := f.devicePair()
	src, dst := a.region(longRead, 1), b.region(longRead, 2)
	key, revoke := a.expose(src.span)
	for range 8 {
		b.read(dst.span, key)
	}
	b.work()
	b.close()
	expectNoMoreWrites(f, dst, "Close had returned")
	a.close()
	revoke()
}

// checkDevicePeerGone wants a read to end without help from the side that exposed.
func checkDevicePeerGone(f *fixture) {
	a, b := f.devicePair()
	src, dst := a.region(longRead, 1), b.region(longRead, 2)
	key, _ := a.expose(src.span)
	r := b.read(dst.span, key)
	a.close()
	if r.wait() == nil && !dst.holds(dst.after(src, longRead)) {
		f.fatalf("a read from a closed link reported success, and left the wrong bytes")
	}
}

func checkDeviceIdle(f *fixture) {
	a, b := f.devicePair()
	key, _ := a.expose(a.region(1, 1).span)
	f.must("a read", b.read(b.region(1, 2).span, key).wait())
	for range 100 {
		if busy := a.work(); !b.work() && !busy {
			return
		}
	}
	f.fatalf("a link with nothing to do never lets its worker sleep")
}

// checkDeviceSignals lets many short reads end around the call of Arm.
func checkDeviceSignals(f *fixture) {
	a, b := f.devicePair()
	src, dst := a.region(64<<10, 1), b.region(64<<10, 2)
	key, _ := a.expose(src.span)
	for i := range rounds(1000) {
		f.must("a read", b.read(dst.span.Part(0, 1+i*61), key).wait())
	}
}
