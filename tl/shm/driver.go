package shm

import "github.com/tagwire/tagwire/tl"

func init() {
	tl.Register(tl.Driver{Name: "shm", Priority: 80, Confidential: true, OneHost: true, Open: open})
}
