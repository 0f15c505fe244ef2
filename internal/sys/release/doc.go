// Package release has the store that gives up a lock, which costs less than an atomic one.
package release
