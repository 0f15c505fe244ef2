package worker_test

import (
	"testing"
)

func TestEcho(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		s := pair(t, lane, func(s *side) {
			s.Expect(1, pattern(1, 8))
			s.Send(2, pattern(2, 1<<20))
		})
		s.Send(1, pattern(1, 8))
		s.Expect(2, pattern(2, 1<<20))
	})
}
