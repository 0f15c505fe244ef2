// Package rdma is a lane for InfiniBand and RoCE. It cannot encrypt, so import it only if you
// trust the fabric: anyone on it may be able to read or change the traffic. TAGWIRE_ENCRYPT=on
// refuses the lane. A program on Linux gets it with
//
//	import _ "github.com/tagwire/tagwire/tl/rdma"
//
// It loads libibverbs at run time, so it needs no C toolchain.
//
// Frames travel on one reliable-connected queue pair to each peer. They are packed
// into packets, which land in buffers that several links share. A packet is sent only
// against a credit, and each credit stands for one of those buffers.
//
// The devices read or write long messages directly between the users' buffers. For that, a
// link has a data queue pair on each device. A refused access breaks the queue pair that made
// it, so the link then replaces its data queue pairs while frames keep flowing.
//
// The TCP connection that carried the handshake also carries the set-up. It then stays open,
// so that the link sees it close when the peer exits.
package rdma
