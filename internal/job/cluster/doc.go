// Package cluster recognises the launcher that started this process, and brings
// the ranks of its job together.
//
// [Detect] reads the environment and opens no connection. Each launcher has a file,
// and a line in the list in detect.go. It gives the rank and the size, and chooses a
// discovery, which is how ranks learn where their root is:
//
//   - an ID, for a root that is running already;
//   - a port that all know, on which rank 0 listens;
//   - a store, on which rank 0 posts the ID of a root that it has started: a
//     socket that is private to the user and the host, a file, a PMI server, or
//     torchrun's store.
//
// An ID, the socket and the file keep the root's key from other users. Every other
// discovery needs a secret as well, which secret.go finds: TAGWIRE_SECRET, a random one
// that rank 0 gives to its own host, or the user's key file.
//
// From there on it is package bootstrap that does the work, so a start-up fails
// in the same clear ways under every launcher.
package cluster
