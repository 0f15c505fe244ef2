package mem

import "golang.org/x/sys/cpu"

func init() {
	if cpu.X86.HasAVX2 && cpu.X86.HasF16C {
		vectorized.encodeFloat16 = encodeFloat16AVX2
		vectorized.decodeFloat16 = decodeFloat16AVX2
		vectorized.encodeBFloat16 = encodeBFloat16AVX2
		vectorized.decodeBFloat16 = decodeBFloat16AVX2
	}
}

func encodeFloat16AVX2(dst []Float16, src []float32)
func decodeFloat16AVX2(dst []float32, src []Float16)
func encodeBFloat16AVX2(dst []BFloat16, src []float32)
func decodeBFloat16AVX2(dst []float32, src []BFloat16)
