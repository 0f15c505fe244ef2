package collectives

import (
	"cmp"
	"strconv"

	"github.com/tagwire/tagwire/internal/job/stuck"
)

// worldName is the default name of a job's first communicator.
const worldName = "world"

// naming has a communicator's name, and what it needs to name those derived from it.
type naming struct {
	given, byDefault string
	derived          int // how many communicators this rank has made from it
}

func (n *naming) current() string { return cmp.Or(n.given, n.byDefault) }

// derive returns the naming of the next communicator that is made from this one.
func (n *naming) derive() naming {
	n.derived++
	return naming{byDefault: stuck.Shorten(n.current() + "/" + strconv.Itoa(n.derived))}
}

// SetName sets the name by which this rank's snapshots and the reports of "tagwire run" call the
// communicator. It does nothing if c is nil.
//
// An empty name brings back the default. That is "world" for a job's first communicator, and for one
// that has grown. For any other it is the parent's name and a count: the second that this rank makes
// from the first is "world/2".
func (c *Comm) SetName(name string) {
	if c == nil {
		return
	}
	c.job.lock()
	defer c.job.unlock()
	c.name.given = name
}
