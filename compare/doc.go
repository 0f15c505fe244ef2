// Compare measures tagwire beside UCX, Open MPI and MPICH, and beside gRPC and a
// plain net.Conn. From the root of the repository, on a quiet Linux machine:
//
//	go run -C compare . --help
//
// It is a module of its own, so that programs that use tagwire inherit none of its
// dependencies.
//
// A virtual machine's cores move nearer and further apart, which changes every
// figure for shared memory about threefold. So contenders take turns, the time of
// one cache line between two cores (the floor) is taken before and after each, and
// only samples with the same floor are compared. A cell of a table or a point of a plot
// is the median of three such samples, and all the points of a plot share one floor.
// A peer whose first sample is far behind another peer's is not repeated at that floor.
package main
