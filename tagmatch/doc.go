// Package tagmatch pairs messages with receives.
//
// A message has a source and a 64-bit tag. A receive has a [Selector], which
// says what it will take. Whichever comes first waits in a queue: receives in
// [Posted], messages in [Unexpected]. A program that sends and receives needs only
// [Selector] and [PeerID]. The queues are what a worker is built from, and are
// for those who want the same matching over a transport of their own.
//
// # Order
//
// A lookup takes the oldest entry that fits. That gives MPI's order: messages
// that fit one receive match in the order they were added, and so do receives
// that fit one message.
//
// # Cost
//
// A lookup first tries the few oldest entries, so short queues and traffic that
// comes in order are never hashed. Failing that it uses hash indexes, which are
// brought up to date only then. There is one for each class of selector in use,
// a class being a mask together with whether a source is named. The amortised
// cost of an operation grows with the number of classes and not with the length
// of the queue, until that outgrows the processor's caches. The caller supplies entries,
// so in the steady state nothing is allocated.
//
// Each index of [Unexpected] has a place for every message, so it keeps at most 32.
// While that many classes are in use, a lookup in a further one walks the queue.
//
// The queues do no I/O, start no goroutine and take no lock.
package tagmatch
