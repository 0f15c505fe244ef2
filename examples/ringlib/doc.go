// Package ringlib is a small collective library, written on packages worker and
// endpoint as NCCL-style libraries are written on UCX. It shows the three things
// that such a library adds: ranks, a layout for tags, and algorithms.
//
// Each rank makes a worker, and the ranks swap their addresses by any means. [Join]
// then links each to its two neighbours, around which [Ring.AllReduce] and
// [Ring.Broadcast] pass their data.
//
// Real programs should use package collectives, which also chooses among
// algorithms, checks that ranks agree, and tells every rank why a call failed.
package ringlib
