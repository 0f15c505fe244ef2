// Package devbuf converts between buffers and the device memory that they view,
// which package mem keeps from its users.
package devbuf
