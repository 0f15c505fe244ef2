//go:build !race

package ring

func (*Ring) raceRelease() {}
func (*Ring) raceAcquire() {}
