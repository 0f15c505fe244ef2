// Package script is a second implementation of the protocol, which a test steers
// byte by byte and frame by frame.
//
// It follows docs/protocol.md and shares no code with the worker, so the two agree
// only if the page is right. It frames the tcp lane's stream itself, and can lay
// out the shm lane's segment. Any other lane carries its frames in a [tl.Link].
//
// Anything unexpected from the worker fails the test at once, so call this package
// only from the goroutine that runs the test.
package script
