package progress

// An audit holds what checkInvariants needs and the engine itself does not.
type audit struct {
	serving  bool // the background goroutine is in serve
	timerSet bool // or it has fired, and serve has not run since
}

func (a *audit) beginServing(ticked bool) { a.serving, a.timerSet = true, a.timerSet && !ticked }
func (a *audit) endServing()              { a.serving = false }

// checkInvariants panics if the second or third invariant of the package comment
// is broken. The first rests on the sources.
func (e *Engine) checkInvariants() {
	switch {
	case !e.open:
	case e.asleep && (len(e.hot) > 0 || len(e.queued) > 0 || e.briefParks > 0):
		panic("progress: the engine is asleep with a hot source, a task or a brief park")
	case !e.asleep && !e.audit.serving && !e.audit.timerSet:
		panic("progress: the engine is awake, and nothing will run its background goroutine")
	}
}
