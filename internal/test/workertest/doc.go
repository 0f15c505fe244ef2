// Package workertest runs a test between workers in two processes, once for
// each lane:
//
//	workertest.Each(t, workertest.AllLanes, func(t *testing.T, lane string) {
//		s := workertest.Pair(t, lane, func(s *workertest.Side) {
//			s.Send(1, []byte("hello")) // in the other process
//		})
//		s.Expect(1, []byte("hello"))
//	})
//
// The other side is a role of package testenv, whose rule applies: what comes
// before its declaration runs in both processes. On the self lane it is a
// goroutine.
package workertest
