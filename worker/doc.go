// Package worker is tagged messaging between processes, on the model of UCX.
//
// A [Worker] owns a set of lanes and has an [Address]. Another worker that is
// given the address connects to it, and the two then share an endpoint, on the
// best lane that proves to work between them. Sends belong to an endpoint.
// Receives belong to the worker, and take a message from any peer unless their
// selector names one.
//
// A goroutine that waits polls the lanes itself, and sleeps if nothing comes. A
// background goroutine keeps transfers going while nobody waits. Every method
// may be called from any number of goroutines. Package endpoint gives the rules
// for buffers and cancellation.
//
// By default a worker listens on every interface. [WithListen], [WithLocalPeers] and
// [WithDialOnly] change that.
//
// Settings come from TAGWIRE_* environment variables, which "tagwire info"
// lists, and options override them.
//
// # Building a library
//
// A [Scope] has what a library such as package collectives needs: tags of its own, a word of
// immediate data beside each message, receives into a function, and an [Operation] to give
// its users a request to wait for. With callbacks it needs no goroutine of its own.
//
// A callback is a function given to [endpoint.Request.OnDone], [Scope.Schedule],
// [Scope.OnNotice], [Scope.OnEnd] or [Scope.StartOperation]. These are its rules:
//
//   - A worker calls its callbacks one at a time, in the order in which they became ready, and
//     is not locked meanwhile.
//   - It calls them on a goroutine that is in a call that takes a context, in Test or in
//     [Worker.RunCallbacks], or else on its background goroutine within a few milliseconds.
//     So do not make those calls while holding a lock that a callback takes.
//   - A callback may start, cancel and complete operations. It must not make those calls
//     itself, close or abort the worker, or block. The worker's messages may wait for it.
//   - A panic in a callback ends the process, and cannot be recovered by the goroutine that
//     happened to run it.
package worker
