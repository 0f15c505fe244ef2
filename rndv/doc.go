// Package rndv is the rendezvous protocol, by which a sender announces a message and
// moves its bytes only once a receive has matched it.
//
// A program that only sends and receives has no use for it: workers do all of this.
// It is for those who write or check an implementation of the protocol.
//
// [Policy] chooses which messages go that way and how. [Sender] and [Receiver]
// are the two ends of one transfer, as state machines with no I/O, goroutine or
// clock. The caller owns the buffers, identifiers, keys and encoding. It feeds
// the peer's messages to the On methods, asks Next for a [Step], carries that
// out, and reports back with Did or Failed. If a device copies in the background, it
// reports with Started and then Ended instead. An error from a machine means that the
// peer broke the protocol, and leaves the machine as it was.
//
// # A transfer
//
//	sender                            receiver
//	Announce(size, read key?)    ->
//	                             <-   Grant(from, to, write key?)
//	writes [from,to), or              reads [0,from)
//	Piece(offset, bytes) ...     ->
//	                             <-   Release(got)
//	Piece(offset, bytes) ...     ->
//	Finish(written)              ->
//
// The receiver sends Grant once it has matched the announcement; to is the
// message's size or the buffer's, whichever is less. The sender delivers
// [from,to): by writing if it was given a key, and as pieces if it was not, or
// from the point where a write fails.
//
// If from is above zero, the receiver reads the bytes before it and then sends
// Release. If a read fails, got is less than from, and the sender delivers
// [got,from) as pieces too.
//
// If either side may touch the other's memory, the sender ends with Finish, once
// it has delivered everything and had the Release. Finish thus tells the receiver
// that the writing is over and that what it read was valid throughout. Otherwise
// the sender ends with its last piece.
//
// Pieces may arrive in any order, even after Finish. All other messages must
// arrive in the order sent.
//
// # After a lost link
//
// If the two ends can go on over another link, the sender keeps its buffer until the
// receiver confirms the message, and the receiver records which pieces it has. When a
// link is lost, its keys and all that was read or written with them are void.
//
//	sender                            receiver
//	                             <-   Regrant(from, to)
//	Piece(offset, bytes) ...     ->
//
// The sender starts again from [NewSender]. A receiver that had granted asks for the
// first range that it lacks, with a machine from [ResumeReceiver], and the sender passes
// the request to [Sender.Regrant]. The range goes as pieces, with no Release or Finish.
// Once it has come, the receiver asks for the next.
//
// # Giving up
//
// A sender gives up by letting go of its buffer and sending Cancel. It touches
// neither buffer again and awaits no reply. A receive that had matched fails.
// Cancel has no method: the caller discards the machine on either side.
//
// A receiver gives up by sending Stop. If it gave out a write key it must keep
// its buffer until Finish or Cancel comes, so a sender that holds such a key
// answers Stop with Cancel. A receiver that can take the key back by force need
// not wait.
//
// Neither side has let go of its buffer while its machine is Busy. The caller then
// puts off the end of the transfer, and the sending of Cancel, until Ended.
//
// The caller drops messages for transfers that have ended.
package rndv
