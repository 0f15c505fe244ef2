// Package self is the lane between workers in one process. It works on every
// system and is always built in.
//
// Frames pass through rings on the heap, and a sleeping peer is woken by a direct
// call. One-sided reads and writes copy between any host buffers, strided ones
// included, and a revoked key stops working at once.
package self
