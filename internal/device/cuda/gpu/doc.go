// Package gpu implements the interfaces of package device over the CUDA driver, and adds
// what the cuda lane needs: mapping another process's memory, and peer access.
//
// All work is done in each device's primary context, which other CUDA libraries share.
// A context takes a good part of a second to make and hundreds of megabytes of the device,
// so none is made until that device's memory is used. Every call makes its own context
// current and then restores the thread's, so it may come from any goroutine.
package gpu
