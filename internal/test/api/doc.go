// Api prints the module's public API as Go declarations without bodies, in the form
// of api/go.txt. It fails if a public name leads to a type of an internal package.
//
// The listing type-checks, so it serves as apidiff's baseline: see the program in
// _diff, a module of its own, and scripts/api, which runs both.
package main
