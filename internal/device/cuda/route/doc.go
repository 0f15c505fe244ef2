// Package route describes how a machine's GPUs are joined, and plans the forwarding of
// a message between two that have no link. It is pure: it calls no driver and reads no
// clock. Its times come from a model of nominal rates, not from measurement.
package route
