// Package rdmatest has only tests: of workers that use the rdma lane, or fall back from
// it, on machines that are set up badly. scripts/rdma-test runs them.
package rdmatest
