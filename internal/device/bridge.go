package device

// A Bridge converts between spans and buffers. B is mem.Buffer, which this package
// cannot name.
type Bridge[B any] struct {
	Of   func(s Span, like B) B // with the element type of like
	Span func(B) Span
}

// Buffers is the Bridge that package mem sets as it starts, so that it need not export
// one. Package devbuf is its only reader.
var Buffers any
