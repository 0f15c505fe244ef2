// Package collectivetest has only tests: of collectives on device memory, on the machines
// of package cudatest.
package collectivetest
