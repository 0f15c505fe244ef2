//go:build !amd64

package ring

func claim(*byte, int) {}
