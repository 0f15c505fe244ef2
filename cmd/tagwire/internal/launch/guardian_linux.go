package launch

import (
	"encoding/gob"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Taking over in init means that no program which calls Run can forget to.
func init() {
	if len(os.Args) == 1 && os.Args[0] == guardianName {
		unix.Exit(guard())
	}
}

// guard is the guardian's main function. It returns when the job has no
// process left.
func guard() (status int) {
	// A rank's parent-death signal and affinity both hang on the thread that
	// started it.
	runtime.LockOSThread()

	// Signals count only when the launcher passes them on. They are caught and
	// dropped, since ignoring them would be inherited.
	dropped, childEnded := make(chan os.Signal, 1), make(chan os.Signal, 1)
	catch(dropped, passedOn)
	signal.Notify(dropped, unix.SIGPIPE)
	signal.Notify(childEnded, unix.SIGCHLD)

	orders, reports := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	var p plan
	if orders.Decode(&p) != nil {
		return StatusUsage
	}
	f := newFamily()
	var report startReport
	if err := f.start(p, inheritedStdio(p.Ranks)); err != nil {
		report = startReport{Status: asError(err).Status, Message: err.Error()}
	}
	p.Program.remove() // the ranks hold it open, so now nothing can leave it behind

	// Reports fail only if the launcher has died, which the orders show too.
	_ = reports.Encode(report)
	signals := receiveOrders(orders)
	var killing <-chan time.Time
	for {
		exits, anyLeft := f.reap()
		for _, e := range exits {
			_ = reports.Encode(e)
		}
		if !anyLeft {
			return 0
		}
		// Each round of killing orphans the next generation. It ends early if
		// all that is left belongs to another user.
		if killing != nil && !f.signal(unix.SIGKILL) {
			return 0
		}
		select {
		case <-childEnded:
		case <-killing:
		case sig := <-signals:
			if sig == unix.SIGKILL {
				killing = time.Tick(50 * time.Millisecond)
			} else {
				f.signal(sig)
			}
		}
	}
}

// receiveOrders delivers the launcher's signals, and SIGKILL when it is gone.
func receiveOrders(orders *gob.Decoder) <-chan syscall.Signal {
	signals := make(chan syscall.Signal)
	go func() {
		var sig syscall.Signal
		for orders.Decode(&sig) == nil {
			signals <- sig
		}
		signals <- unix.SIGKILL
	}()
	return signals
}

// inheritedStdio returns the ranks' files, which no other rank may inherit.
func inheritedStdio(ranks int) stdio {
	files := make([]*os.File, 2*ranks+1)
	for i := range files {
		unix.CloseOnExec(3 + i)
		files[i] = os.NewFile(uintptr(3+i), "stdio")
	}
	return stdio{out: files[:ranks], err: files[ranks : 2*ranks], in: files[2*ranks]}
}
