// Package matchmodel checks the queues of package tagmatch against a slice that is
// searched from the front. Property tests and a fuzz target both drive it.
package matchmodel
