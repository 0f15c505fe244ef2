// Package resend lets a session go on after its link has been cut, so that each frame is
// delivered once and in order. It is a pure state machine, with no I/O, goroutine or clock.
//
// Each side counts the sequenced frames that it receives, and keeps a copy of those that it sends
// until the peer's count covers them. The counts are implicit, so a frame carries no number:
//
//	frames ...               ->
//	                         <-   Ack(received), now and then
//	      ... the link is cut, and another is made ...
//	Resume(received)         <->  Resume(received)
//	the frames after that count, and then new ones
//
// The bytes of long messages are not sequenced, and so are never copied. Their receiver records
// what it has in a [Ranges], and after a cut asks for the rest.
package resend
