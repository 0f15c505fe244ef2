// Package detach lets the C library make a blocking call that returns early, while the operation goes on.
//
// Python must keep returning to its interpreter during a wait, so it needs a request. But only
// blocking calls have the fast path of short messages.
package detach

import "context"

// A Context makes a blocking call of package collectives return a [Pending] as soon as it would have to wait.
type Context struct{ context.Context }

// A Pending holds the collectives.Request of a call that goes on.
type Pending struct{ Request any }

func (*Pending) Error() string { return "the call is pending" }
