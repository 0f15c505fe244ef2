// Package explore checks a model of a concurrent system, for tests, by visiting
// every state that it can reach.
//
// It checks that no state is unsafe, and that from every state the system can
// settle without help. The second finds deadlocks and lost wake-ups, even where
// a timer keeps the system moving for ever.
package explore
