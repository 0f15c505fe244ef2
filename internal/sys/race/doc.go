// Package race tells the race detector that a send happens before its receive.
// It cannot see that for itself when the message passes through mapped memory
// or a raw system call, and would report false races in a program that has
// several workers.
//
// It also shows the detector a true race that it would miss: a write to a buffer that is
// being sent, when the bytes happen to have been copied already.
package race
