package lanetest

import "time"

// SetVerdictDelay spares a test that expects a wait to fail from sitting it out.
func SetVerdictDelay(d time.Duration) { verdictDelay = d }
