package lanetest

import "time"

// SetSignalTimeout spares a test that expects a wait to fail from sitting it out.
func SetSignalTimeout(d time.Duration) { signalTimeout = d }
