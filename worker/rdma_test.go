//go:build rdma

package worker_test

import (
	"github.com/tagwire/tagwire/internal/test/workertest"
	_ "github.com/tagwire/tagwire/tl/rdma"
)

func init() { workertest.OnlyLane = "rdma" }
