// Package dynlib loads C libraries at run time and calls them, on Linux for amd64 and
// arm64, with no cgo. Importing it makes a program dynamically linked, so only the
// lanes that need it may.
package dynlib
