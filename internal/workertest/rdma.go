//go:build rdma

package workertest

import _ "github.com/tagwire/tagwire/tl/rdma" // Test binaries without the tag stay statically linked.

func init() { onlyLane = "rdma" }
