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
package worker
