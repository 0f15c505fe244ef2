//go:build !unix

package cluster

import "io/fs"

// checkPrivate accepts any file. On Windows a file's mode says nothing of other
// users, and the access list of the user's profile keeps them out.
func checkPrivate(string, fs.FileInfo) error { return nil }
