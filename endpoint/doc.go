// Package endpoint is one worker's connection to another, and the requests that
// sends and receives return. Endpoints come from package worker.
//
// # Sending
//
// A short message is sent eagerly: the send completes once the message has left
// the process, whether or not a receive is posted. A long one, or any one while
// the peer has no room for unmatched messages, goes by rendezvous: the send
// stays pending until a receive has matched it and the bytes have moved. A
// correct program relies on neither, and TAGWIRE_EAGER_LIMIT=0 tests that.
//
// Two messages from one worker that both fit a receive match in the order sent.
//
// # Buffers and cancellation
//
// A buffer belongs to its operation until the call or Wait has returned. From
// then on, whatever the result, nothing writes to it and nothing read from it
// reaches a successful receive. [ErrBufferLost] marks the one exception. Under -race, a
// write to the buffer of an ISend before its Wait is reported, however short the message.
//
// An operation is cancelled by [Request.Cancel], or when the context of a call
// that waits for it ends. An operation that has completed returns its result even
// if the context has ended. A cancelled send ends at once; its message arrives whole,
// or not at all, or fails the receive that had matched it with [ErrAborted]. A cancelled
// receive that has not matched ends at once and loses nothing. One that has matched gets
// a quarter of a second to finish, after which the message is dropped and the error says so.
//
// Every method may be called from any number of goroutines.
package endpoint
