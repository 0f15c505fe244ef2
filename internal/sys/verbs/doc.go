// Package verbs binds the part of libibverbs that the rdma lane uses. It loads the
// library at run time, on Linux for amd64 and arm64, and needs no cgo.
//
// The binding is thin: one method is one call into the library, and a failure wraps the
// [syscall.Errno]. Each [QP], [SRQ], [CQ], [MW] and [Channel] stores the arguments of its
// calls, so that posting, polling and taking events allocate nothing. Only one goroutine at a
// time may therefore use each of them. A [Device] may be shared.
//
// The library reads work requests and writes completions in place. Take them from
// [Map], which the collector neither moves nor frees.
//
// A struct that mirrors one in verbs.h names the C member in a tag on each field, and a
// constant names the C constant in a comment. A test checks both against the header.
package verbs
