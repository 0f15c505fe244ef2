//go:build !linux

package nofork

// MarkDescriptor does nothing, since the C library is for Linux alone.
func MarkDescriptor(uintptr) {}
