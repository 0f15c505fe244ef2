package customlane

import (
	"context"
	"net"
	"time"

	"github.com/tagwire/tagwire/tl"
)

// Driver is what the package registers.
var Driver = tl.Driver{
	Name:         "custom",
	Priority:     10,
	Confidential: true, // it sends only on the worker's connections, which encrypt when asked
	Open:         func(tl.Config) (tl.Lane, error) { return lane{}, nil },
}

func init() { tl.Register(Driver) }

// A lane would hold what its links share, such as a device. This one needs nothing.
type lane struct{}

func (lane) Costs() tl.Costs {
	return tl.Costs{Latency: 30 * time.Microsecond, Bandwidth: 500e6, MaxBody: maxBody}
}

// Link has nothing to set up. Another lane would use conn to swap the addresses of
// its own transport, and to prove that it works.
func (lane) Link(ctx context.Context, conn net.Conn, _ bool) (tl.Link, error) {
	if err := ctx.Err(); err != nil {
		conn.Close()
		return nil, err
	}
	return newLink(conn), nil
}

func (lane) Close() error { return nil }
