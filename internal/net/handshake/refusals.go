package handshake

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
)

// maxHostsNamed bounds the memory that refused connections can make a refusalCount use.
const maxHostsNamed = 8

// A refusalCount sums up the connections that a server has refused for one reason.
type refusalCount struct {
	mu          sync.Mutex
	connections int
	hosts       []string // the first that they came from
	moreHosts   bool
}

func (c *refusalCount) add(from net.Addr) {
	host, _, err := net.SplitHostPort(from.String())
	if err != nil {
		host = "this host" // a Unix socket
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.connections++
	switch {
	case slices.Contains(c.hosts, host):
	case len(c.hosts) < maxHostsNamed:
		c.hosts = append(c.hosts, host)
	default:
		c.moreHosts = true
	}
}

// describe returns "" if there has been no refusal.
func (c *refusalCount) describe(reason string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.connections == 0 {
		return ""
	}
	noun, hosts := "connections", strings.Join(c.hosts, ", ")
	if c.connections == 1 {
		noun = "connection"
	}
	if c.moreHosts {
		hosts += " and other hosts"
	}
	return fmt.Sprintf("%d %s from %s %s", c.connections, noun, hosts, reason)
}

// refusals counts the failed handshakes that point to a mistake in setting up a job.
type refusals struct{ secret, version refusalCount }

// add counts a failed handshake if it is one of those, and reports whether it was.
func (r *refusals) add(from net.Addr, err error) bool {
	_, skew := errors.AsType[*VersionError](err)
	switch {
	case skew:
		r.version.add(from)
	case errors.Is(err, ErrSecret):
		r.secret.add(from)
	default:
		return false
	}
	return true
}

// Refusals says how many connections the server has refused for their secret or their
// version, and from where. The phrase follows the word "refused", and is "" if there were none.
func (s *Server) Refusals() string {
	phrases := []string{
		s.refusals.secret.describe("for a wrong secret (see TAGWIRE_SECRET)"),
		s.refusals.version.describe("for another version of tagwire"),
	}
	return strings.Join(slices.DeleteFunc(phrases, func(p string) bool { return p == "" }), ", and ")
}

// RefusedSecret reports whether the server has refused a connection for its secret.
func (s *Server) RefusedSecret() bool { return s.refusals.secret.describe("") != "" }
