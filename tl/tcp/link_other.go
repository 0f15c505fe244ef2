//go:build !linux

package tcp

import (
	"net"

	"github.com/tagwire/tagwire/internal/link/stream"
	"github.com/tagwire/tagwire/tl"
)

const pollsKernel = false

func newLink(conn net.Conn, pool *stream.Pool) (tl.Link, error) {
	return relayedLink(conn, pool), nil
}
