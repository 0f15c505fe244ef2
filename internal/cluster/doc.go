// Package cluster recognises the launcher that started this process, and brings
// the ranks of its job together.
//
// [Detect] reads the environment and does no I/O. Each launcher has a file, and a
// line in the list in detect.go. It gives the rank and the size, and chooses a
// venue, which is how ranks learn where their root is:
//
//   - an ID, for a root that is running already;
//   - an address that all know, on which rank 0 listens;
//   - a board, on which rank 0 posts the ID of a root that it has started: a
//     socket that is private to the user and the host, a file, a PMI server, or
//     torchrun's store.
//
// From there on it is package bootstrap that does the work, so a start-up fails
// in the same clear ways under every launcher.
package cluster
