package launch

import (
	"encoding/gob"
	"os"
	"os/signal"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// The reaper starts from init, so that programs which call Run need no code for it.
func init() {
	if len(os.Args) == 1 && os.Args[0] == reaperName {
		unix.Exit(reaperMain())
	}
}

// reaperMain is the reaper's main function. It returns when the job has no
// process left.
func reaperMain() (status int) {
	// A rank's parent-death signal and affinity both depend on the thread that started it.
	runtime.LockOSThread()

	// The reaper acts only on signals that the launcher passes on. It catches and drops the
	// others, since the ranks would inherit an ignored signal.
	dropped, childEnded := make(chan os.Signal, 1), make(chan os.Signal, 1)
	catch(dropped, passedOn)
	signal.Notify(dropped, unix.SIGPIPE)
	signal.Notify(childEnded, unix.SIGCHLD)

	commands, reports := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	var p plan
	if commands.Decode(&p) != nil {
		return StatusUsage
	}
	f := newChildSet()
	var report startReport
	files := inheritedStdio(p.Ranks)
	if err := f.start(p, files); err != nil {
		report = startReport{Status: asError(err).Status, Message: err.Error()}
	}
	if p.Debug.on() || p.Replace > 0 {
		defer p.removeFiles()
	} else {
		p.removeFiles() // the ranks hold the executable open, so it can go now
	}

	// A report fails only if the launcher has died, which also ends the commands.
	_ = reports.Encode(report)
	received := receiveCommands(commands)
	var killing <-chan time.Time
	for {
		exits, anyLeft := f.reap()
		for _, e := range exits {
			_ = reports.Encode(e)
		}
		if !anyLeft {
			return 0
		}
		// Each round of SIGKILL orphans more descendants, which the next round kills. Stop if
		// all that are left belong to another user.
		if killing != nil && !f.signal(unix.SIGKILL) {
			return 0
		}
		select {
		case <-childEnded:
		case <-killing:
		case c := <-received:
			switch c.Signal {
			case 0:
				if err := f.startRank(p, c.Rank, files); err != nil {
					_ = reports.Encode(failedRestart(c.Rank, files, err))
				}
			case unix.SIGKILL:
				killing = time.Tick(50 * time.Millisecond)
			default:
				f.signal(c.Signal)
			}
		}
	}
}

// receiveCommands delivers the launcher's commands, and SIGKILL when it is gone.
func receiveCommands(commands *gob.Decoder) <-chan reaperCommand {
	received := make(chan reaperCommand)
	go func() {
		for {
			var c reaperCommand
			if commands.Decode(&c) != nil {
				received <- reaperCommand{Signal: unix.SIGKILL}
				return
			}
			received <- c
		}
	}()
	return received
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
