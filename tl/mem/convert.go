package mem

//go:generate go run -C ../../collectives/reduce/_asm . -set convert -out ../../../tl/mem/convert_amd64.s

// EncodeFloat16 sets each element of dst to [NewFloat16] of that of src. Like
// copy, it stops at the end of the shorter slice and returns the count.
func EncodeFloat16(dst []Float16, src []float32) int {
	n := min(len(dst), len(src))
	for i := vectorized.encodeFloat16.convert(dst[:n], src); i < n; i++ {
		dst[i] = NewFloat16(src[i])
	}
	return n
}

// DecodeFloat16 sets each element of dst to the value of that of src. Like copy,
// it stops at the end of the shorter slice and returns the count.
func DecodeFloat16(dst []float32, src []Float16) int {
	n := min(len(dst), len(src))
	for i := vectorized.decodeFloat16.convert(dst[:n], src); i < n; i++ {
		dst[i] = src[i].Float32()
	}
	return n
}

// EncodeBFloat16 sets each element of dst to [NewBFloat16] of that of src. Like
// copy, it stops at the end of the shorter slice and returns the count.
func EncodeBFloat16(dst []BFloat16, src []float32) int {
	n := min(len(dst), len(src))
	for i := vectorized.encodeBFloat16.convert(dst[:n], src); i < n; i++ {
		dst[i] = NewBFloat16(src[i])
	}
	return n
}

// DecodeBFloat16 sets each element of dst to the value of that of src. Like copy,
// it stops at the end of the shorter slice and returns the count.
func DecodeBFloat16(dst []float32, src []BFloat16) int {
	n := min(len(dst), len(src))
	for i := vectorized.decodeBFloat16.convert(dst[:n], src); i < n; i++ {
		dst[i] = src[i].Float32()
	}
	return n
}

// vectorized has the conversions in assembly, or nil where the processor has
// none. It is set at start-up.
var vectorized struct {
	encodeFloat16  vectorLoop[Float16, float32]
	decodeFloat16  vectorLoop[float32, Float16]
	encodeBFloat16 vectorLoop[BFloat16, float32]
	decodeBFloat16 vectorLoop[float32, BFloat16]
}

// A vectorLoop converts between slices of one length, a multiple of vectorLanes.
type vectorLoop[D, S any] func(dst []D, src []S)

const (
	vectorLanes = 8
	vectorChunk = 256 << 10 / 4 // elements a call, since assembly cannot be preempted
)

// convert fills as much of dst as whole vectors do, and returns the count.
func (loop vectorLoop[D, S]) convert(dst []D, src []S) (done int) {
	if loop == nil {
		return 0
	}
	for len(dst)-done >= vectorLanes {
		done += loop.chunk(dst[done:], src[done:])
	}
	return done
}

// chunk is a function of its own because its entry is where the goroutine can be
// preempted.
//
//go:noinline
func (loop vectorLoop[D, S]) chunk(dst []D, src []S) int {
	n := min(len(dst)&^(vectorLanes-1), vectorChunk)
	loop(dst[:n], src[:n])
	return n
}
