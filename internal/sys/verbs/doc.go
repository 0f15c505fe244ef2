// Package verbs binds the part of libibverbs that the rdma lane uses. It loads the
// library at run time, on Linux for amd64 and arm64, and needs no cgo.
//
// The binding is thin: one method is one call into the library, and a failure wraps
// the [syscall.Errno]. Posting, polling and taking events allocate nothing, because
// each [QP], [SRQ], [CQ], [MW] and [Channel] keeps the arguments of its call in itself. So
// each of them serves one goroutine at a time. A [Device] may be shared.
//
// The library reads work requests and writes completions in place. Take them from
// [Map], which the collector neither moves nor frees.
//
// A struct that mirrors one of verbs.h names the C member in a tag on each field, and
// a constant names its C twin in a comment. A test compiles both against the header.
package verbs
