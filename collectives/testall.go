package collectives

import "slices"

// TestAll is [Request.Test] for many requests: it reports, without waiting, whether all have
// completed. It collects no result, so call [WaitAll] once it reports true. It passes over zero Requests.
func TestAll(reqs ...Request) bool {
	return !slices.ContainsFunc(reqs, func(r Request) bool { return !r.Test() })
}
