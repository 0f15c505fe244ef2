// Package rdmadev finds the RDMA ports of this machine, and chooses the addresses and the MTU
// with which two ports connect. It reads what Linux publishes under /sys, so it can describe a
// device that libibverbs cannot open, and say why.
package rdmadev
