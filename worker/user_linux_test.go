package worker_test

import (
	"fmt"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/worker"
)

func TestOnlyTheSameUserIsPassedTheArena(t *testing.T) {
	testenv.NeedRoot(t)
	const nobody = 65534 // also the overflow id
	for name, c := range map[string]struct {
		users [2]int // of the acceptor and the dialer
		// contained puts each in a user namespace that maps only its own id, as nobody.
		contained bool
		arenas    int
	}{
		"one user":                   {users: [2]int{1001, 1001}, arenas: 2},
		"both are really nobody":     {users: [2]int{nobody, nobody}, arenas: 2},
		"two users":                  {users: [2]int{1001, 1002}, arenas: 1},
		"root accepts":               {users: [2]int{0, 1001}, arenas: 1},
		"root dials":                 {users: [2]int{1001, 0}, arenas: 1},
		"two users look like nobody": {users: [2]int{1001, 1002}, contained: true, arenas: 1},
	} {
		t.Run(name, func(t *testing.T) {
			var roles [2]*testenv.Role
			for i, user := range c.users {
				roles[i] = testenv.NewRole(t, fmt.Sprint(i), func(tb testing.TB, pipe *testenv.Pipe) {
					if c.contained {
						user = nobody
					}
					testenv.BecomeUser(tb, user)
					s, other := newSide(tb, pipe, "shm")
					if i == 0 {
						acceptSide(s)
					} else {
						connectSide(s, other)
					}
					swapEveryWay(s, 4<<20)
					swapMessages(s, 1)
					assert.Len(tb, workertest.Arenas(tb), c.arenas)
					pipe.Meet("counted")
				})
			}
			var sides [2]*testenv.Process
			for i, user := range c.users {
				sides[i] = roles[i].StartWith(func(cmd *exec.Cmd) {
					if c.contained {
						cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
						cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: nobody, HostID: user, Size: 1}}
						cmd.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_SETUID}
					}
				})
			}
			sides[0].Tell(testenv.Hear[worker.Address](sides[1].Pipe))
			sides[1].Tell(testenv.Hear[worker.Address](sides[0].Pipe))
			for _, side := range sides {
				side.Await("counted")
			}
			for _, side := range sides {
				side.Reach("counted")
			}
		})
	}
}
