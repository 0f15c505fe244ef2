// Api prints the module's public API as Go declarations without bodies, in the form
// of api/go.txt. A type of an internal package is listed too if a public name leads
// to it, as an alias does.
//
// The listing type-checks, so it serves as apidiff's baseline: see the program in
// _diff, a module of its own, and scripts/api, which runs both.
package main
