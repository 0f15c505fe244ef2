package collectives

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/schedule"
)

// Pieces come out of order on rails and on QUIC.
func TestPiecesInAnyOrderGiveEachElementWholeAndOnce(t *testing.T) {
	const count = 20
	random := rand.New(rand.NewPCG(1, 2))
	step := &schedule.Step{Action: schedule.RecvReduce, To: schedule.Span{Area: schedule.Dst, Len: count}, A: schedule.Span{Area: schedule.Dst, Len: count}}
	k := new(call)
	sink := &transfer{stream: &stream{call: k}, step: step}
	for size := 1; size <= 70; size++ {
		message := make([]byte, count*size)
		for i := range message {
			message[i] = byte(1 + random.IntN(255))
		}
		k.operands = operands{dst: make([]byte, len(message)), elem: size, kernel: func(dst, a, b []byte) {
			require.Zero(t, len(dst)%size)
			for i := range dst {
				dst[i] = a[i] + b[i]
			}
		}}
		const piece = 24
		for _, i := range random.Perm((len(message) + piece - 1) / piece) {
			sink.consume(i*piece, message[i*piece:min((i+1)*piece, len(message))])
		}
		require.Equal(t, message, k.dst, "elements of %d bytes", size)
	}
}
