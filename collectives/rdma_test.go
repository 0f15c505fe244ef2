//go:build rdma

package collectives_test

import (
	"github.com/tagwire/tagwire/internal/workertest"
	_ "github.com/tagwire/tagwire/tl/rdma"
)

func init() { workertest.OnlyLane = "rdma" }
