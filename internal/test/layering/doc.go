// Package layering has no code. Its tests hold the module's imports to one
// order, and keep other modules out of the packages that programs import.
//
// A new package needs a place in the list in order_test.go.
package layering
