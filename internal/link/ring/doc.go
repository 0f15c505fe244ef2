// Package ring carries frames through memory that two sides share, without
// locks or system calls. It is the data path of the self and shm lanes.
//
// A [Ring] is one direction, with one producer and one consumer. A [Port] is one
// side's end of two of them, and has the methods of a link.
//
// # Frames
//
// A frame takes one slot, which is one cache line: a control word, the header
// and a short body. The producer stores the control word last and the consumer
// spins on it, so a short frame costs the transfer of that line and no other.
// Payload never lies where a control word does, so it cannot pass for a frame.
// A longer body goes in the bulk area, at a position that each side works out
// from the lengths of the bodies before it; or, while long bodies go both ways,
// in one of the exchange buffers that the two ports share (see [Port.Share]).
//
// The consumer reports its progress in one word, which the producer reads only
// when the ring looks full.
//
// # Doorbells
//
// A side that is about to stop polling raises a flag and then looks at the ring
// again. The other side publishes its change and then looks at the flag. All
// four accesses are sequentially consistent, so either the first side sees the
// change or the second sees the flag, lowers it and rings.
//
// # Trust
//
// The peer can write any of the memory at any time. Each side keeps its own
// position in private memory, and reads each shared value once and checks it
// before use. A body is delivered where it lies, so a receiver that parses one
// must take the same care.
package ring
