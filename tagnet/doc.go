// Package tagnet gives a [net.Conn] and a [net.Listener] over a worker's
// endpoints, so that code written for sockets runs on the best lane between two
// processes.
//
// Each side makes one [Host] on its worker. One listens for a service, which is a
// name in place of a port, and the other dials it. Any number of connections share
// the one endpoint between two workers.
//
// A Host sends and receives in the scope [worker.MaxScope], so the worker stays free
// for other messages with any tag.
//
// # Flow control
//
// A Write returns once its bytes have been copied. A writer may be 1 MiB ahead of
// its reader, with each write counted as 256 bytes longer than it is, and then it
// waits. A connection that nobody reads holds up no other, and an idle one has
// no goroutine.
//
// # Closing
//
// Closing a connection does not wait: what was written is still delivered. So
// before a process exits it must close the Host, and then the worker. A reader gets
// [io.EOF] only if it has had all that was written. Other errors are a
// [*net.OpError], whose cause is [net.ErrClosed], [os.ErrDeadlineExceeded],
// [ErrRefused] or one of the errors of package endpoint.
package tagnet
