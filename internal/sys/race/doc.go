// Package race tells the race detector that a send happens before its receive.
// It cannot see that for itself when the message passes through mapped memory
// or a raw system call, and would report false races in a program that has
// several workers.
package race
