package rdma

import "github.com/tagwire/tagwire/tl"

func init() {
	tl.Register(tl.Driver{Name: "rdma", Priority: 60, Open: open})
}
