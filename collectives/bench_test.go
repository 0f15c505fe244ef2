package collectives_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/mem"
)

// BenchmarkOverhead has one rank send to itself, so it shows what a message costs
// both sides in instructions, with no cache line changing hands.
func BenchmarkOverhead(b *testing.B) {
	comms, ctx := local(b, 1)
	c, out, in := comms[0], make([]byte, 8), make([]byte, 8)
	b.Run("window", func(b *testing.B) {
		sends, recvs := make([]collectives.Request, 64), make([]collectives.Request, 64)
		b.ReportAllocs()
		for n := 0; n < b.N; n += len(sends) {
			for i := range recvs {
				recvs[i] = c.IRecv(mem.Of(in), 0, 0)
			}
			for i := range sends {
				sends[i] = c.ISend(mem.Of(out), 0, 0)
			}
			if err := collectives.WaitAll(ctx, sends...); err != nil {
				b.Fatal(err)
			}
			if err := collectives.WaitAll(ctx, recvs...); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("blocking", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if err := collectives.Send(ctx, c, out, 0, 0); err != nil {
				b.Fatal(err)
			}
			if _, err := collectives.Recv(ctx, c, in, 0, 0); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("typed", func(b *testing.B) {
		out, in := make([]float64, 1), make([]float64, 1)
		b.ReportAllocs()
		for b.Loop() {
			if err := collectives.Send(ctx, c, out, 0, 0); err != nil {
				b.Fatal(err)
			}
			if _, err := collectives.Recv(ctx, c, in, 0, 0); err != nil {
				b.Fatal(err)
			}
		}
	})
	require.NoError(b, c.Close(ctx))
}
