// Package testenv holds what tests in several packages need from their
// surroundings: other processes to talk to, and a way to skip.
//
// A test declares each [Role] that another process will play, and then starts it:
//
//	doubler := testenv.NewRole(t, "doubler", func(tb testing.TB, parent *testenv.Pipe) {
//		parent.Tell(2 * testenv.Hear[int](parent))
//	})
//	child := doubler.Start()
//	child.Tell(21)
//	assert.Equal(t, 42, testenv.Hear[int](child.Pipe))
//
// The child is the test binary, run again for this one test. When it comes to
// the declaration of its role, it plays that in place of the rest of the test. So
// a role sees the variables of a table-driven test, and needs no TestMain. In
// return, whatever precedes the declaration runs in both processes: declare roles
// first, and give every subtest a name of its own.
package testenv
