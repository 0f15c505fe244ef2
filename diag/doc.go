// Package diag publishes the snapshots of a worker or communicator: through
// [expvar] with [Var], and over HTTP with [Handler]. It is separate from packages worker and
// collectives so that they need not link net/http.
//
// A snapshot holds no secret and no message's bytes, but it does name hosts, ports and
// tags. Nothing here listens or checks who is asking, so serve it where you would
// serve net/http/pprof. Importing this package imports expvar, which adds /debug/vars
// to [net/http.DefaultServeMux].
package diag
