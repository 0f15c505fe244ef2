package device

import "fmt"

// A Stream is the driver's handle of a user's stream. Zero is the default stream.
type Stream uintptr

// NoStream is the stream of memory on which no user's work can be pending.
const NoStream = ^Stream(0)

// A Span is a run of bytes on a device, and the stream on which its owner works on
// them. Like a slice it owns nothing.
type Span struct {
	device  Device
	address uint64
	len     int
	stream  Stream
}

// NewSpan returns the n bytes at address on d.
func NewSpan(d Device, address uint64, n int, stream Stream) Span {
	return Span{d, address, n, stream}
}

// Device returns the device that holds s. It is nil for the zero Span.
func (s Span) Device() Device { return s.device }

// Address returns where s starts, in this process's view of the device.
func (s Span) Address() uint64 { return s.address }

// Len returns the length of s in bytes.
func (s Span) Len() int { return s.len }

// Stream returns the stream whose queued work must precede any use of s.
func (s Span) Stream() Stream { return s.stream }

// On returns s with another stream.
func (s Span) On(stream Stream) Span {
	s.stream = stream
	return s
}

// Part returns the n bytes of s at offset. Like slicing, it panics if they are not all in s.
func (s Span) Part(offset, n int) Span {
	if offset < 0 || n < 0 || n > s.len-offset {
		panic(fmt.Sprintf("device: %d bytes at %d are not within a span of %d", n, offset, s.len))
	}
	s.address, s.len = s.address+uint64(offset), n
	return s
}
