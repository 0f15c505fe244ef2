// Package customlane adds a lane named "custom", written on package tl alone. A program
// gets it as it gets any other:
//
//	import _ "github.com/tagwire/tagwire/examples/customlane"
//
// The lane carries frames over the authenticated connection that the worker hands
// it, with a goroutine for each direction. That is the least that keeps the rules of
// [tl.Link], and a start for any transport whose calls block. It copies and allocates
// for each frame, so it ranks below the built-in lanes: choose it with
// TAGWIRE_LANES=custom.
//
// Its tests are those that every lane should have: lanetest.Run and fuzz.Run.
package customlane
