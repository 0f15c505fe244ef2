// Package driver binds the part of the CUDA driver that tagwire uses. It loads
// libcuda.so.1 at run time, on Linux for amd64 and arm64, and needs no cgo.
//
// The binding is thin: one function is one call into the driver, and a failure wraps
// its [Result]. Nothing may be called before [Init] has succeeded.
//
// The driver keeps a current context for each thread, and goroutines change threads.
// So whatever concerns memory, streams, events or modules must be called from within
// [Context.Do]. Only [Inspect] and the methods of [Device] need no context.
//
// A constant names its C twin in a comment. A test compiles those, and the prototype
// of every symbol, against cuda.h.
package driver
