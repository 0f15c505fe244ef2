// Package messagetest tests sends and receives of GPU memory between workers in
// different processes, both through the host and by the cuda lane. It has only tests.
package messagetest
