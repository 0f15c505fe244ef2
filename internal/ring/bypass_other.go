//go:build !amd64

package ring

const canBypass = false

func copyToMemory(dst, src []byte) { copy(dst, src) }
