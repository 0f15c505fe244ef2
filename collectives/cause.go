package collectives

import "errors"

// reportCause tells "tagwire run" which rank an operation's error names, and returns the
// error. If the program now exits, the launcher can look there for the first failure.
// It writes to a socket, so the caller must not hold the lock.
func (c *Comm) reportCause(err error) error {
	monitor := c.job.monitor
	if monitor == nil {
		return err
	}
	named, ok := errors.AsType[*RankError](err)
	switch {
	case ok && uint(named.Rank) < uint(len(c.members)): // a context's cause may be about another communicator
		monitor.ReportCause(c.members[named.Rank])
	case errors.Is(err, errAllGone):
		for _, member := range c.members {
			monitor.ReportCause(member)
		}
	}
	return err
}
