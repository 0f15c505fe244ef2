package ring

// claim starts to take the slots' cache lines from the other core.
//
//go:noescape
func claim(slots *[claimCount]slot)
