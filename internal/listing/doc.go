// Package listing lays out the text of snapshots and reports, at a length that a
// person will read.
package listing
