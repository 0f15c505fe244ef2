// Package agree lets the ranks of a communicator agree on which of them are left.
// A [Machine] is one rank's part: it has no I/O, goroutine or clock.
//
// A rank's view is the set of ranks that it takes to be gone. Views only grow, and
// every message carries one, which the receiver adds to its own. The other ranks
// form a binomial tree, with the lowest at its root. Within one view:
//
//  1. Enter goes to a rank's parent and children, so that they come to share the view.
//  2. Report goes up, once all below have joined. It carries the latest proposal
//     that any of them has accepted.
//  3. Propose goes down, with that proposal's value or, if there is none, the view.
//  4. Accept goes up. When it reaches the root, the value is decided.
//
// A rank whose view grows starts again. This is Paxos with views for ballots: so
// long as any two views that get through step 2 have a rank in common, one contains
// the other, and the larger finds whatever the smaller may have decided.
//
// A rank in the view may be alive, unless it is known to be dead, which messages carry
// too. So a rank reports only when those that are left are more than half of the ranks not
// known to be dead, or half with the lowest among them. Two such views have a rank in
// common, provided that neither counts a rank of the other as dead. Three rules ensure that:
//
//   - Only a rank that the dead one had not given up can be the first to know of a death.
//   - That rank's messages carry its view.
//   - A rank that receives a view with itself in it gives up.
//
// # What the caller does
//
//   - It delivers the messages between two ranks in order.
//   - It calls [Machine.MarkGone] when a rank that it has written to fails or gives up.
//   - When the machine has decided, it sends [Machine.Decision] to every rank that has written
//     to this one, or does so later.
//   - When the machine ends otherwise or is abandoned, it tells those ranks that this one is gone.
//   - It calls a rank dead only with proof that the rank has stopped, and had not given this one up.
//   - It abandons a machine that stays without a majority.
package agree
