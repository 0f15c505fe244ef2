package endpoint

// TestAll is [Request.Test] for many requests: it reports, without waiting, whether all have
// completed. It collects no result, so call [WaitAll] once it reports true. It passes over zero Requests.
func TestAll(reqs ...Request) bool {
	for _, r := range reqs {
		if !r.Test() {
			return false
		}
	}
	return true
}
