// Package rdma is a lane that cannot encrypt: to import it is to trust the InfiniBand
// or RoCE fabric with your data. Anyone on that fabric may be able to read or change
// the traffic. TAGWIRE_ENCRYPT=on refuses the lane. A program on Linux gets it with
//
//	import _ "github.com/tagwire/tagwire/tl/rdma"
//
// It loads libibverbs at run time, so it needs no C toolchain.
//
// Frames travel on one reliable-connected queue pair to each peer. They are packed
// into packets, which land in buffers that several links share. A packet is sent only
// against a credit, and each credit stands for one of those buffers.
//
// Long messages are read or written by the devices, straight between the two users'
// buffers. That work has a path of its own on each device, because a refused access
// breaks the queue pair that made it. Paths are then remade, and frames go on.
//
// The connection on which the peer proved itself carries the set-up, and stays open
// so that its end tells of the peer's exit.
package rdma
