// Package rdmatest has only tests: of workers that use the rdma lane, or fall back from
// it, on machines that are set up badly or lose a link. scripts/rdma-test runs them.
package rdmatest
