// Package ringlib is a small collective library, written on packages worker and
// endpoint as NCCL-style libraries are written on UCX. It shows the three things
// that such a library adds: ranks, a scope of tags, and algorithms.
//
// Each rank makes a worker, and the ranks swap their addresses by any means. [Join]
// then links each to its two neighbours, around which [Ring.AllReduce] and
// [Ring.Broadcast] pass their data. [Ring.IAllReduce] does not block, and runs on the
// worker's callbacks with no goroutine of its own.
//
// Real programs should use package collectives, which also chooses among
// algorithms, checks that ranks agree, and tells every rank why a call failed.
package ringlib
