package launch

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// A childSet is the reaper's children: the ranks, and the orphans that it has adopted from
// them.
//
// One goroutine both reaps and signals, and it signals only unreaped children and their
// process groups. So none of those IDs can have been reused by another process.
type childSet struct {
	ranks     map[int]int  // of the unreaped ranks, by pid
	groups    map[int]bool // that ranks have led
	exitOrder exitQueue
	failed    bool // a rank has failed
}

func newChildSet() *childSet {
	return &childSet{ranks: make(map[int]int), groups: make(map[int]bool), exitOrder: newExitQueue()}
}

// start starts the ranks, and closes files unless replacements may need them. The caller
// is locked to its thread.
func (f *childSet) start(p plan, files stdio) error {
	if p.Replace == 0 {
		defer files.closeOutputs()
		defer files.in.Close()
	}
	switch err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); {
	case errors.Is(err, unix.EINVAL): // as under qemu-user 7
		fmt.Fprintln(os.Stderr, "tagwire: this system cannot adopt orphans, so what a rank starts may outlive the job")
	case err != nil:
		return fmt.Errorf("cannot adopt the ranks' orphans: %w", err)
	}
	for rank := range p.Ranks {
		if err := f.startRank(p, rank, files); err != nil {
			return err
		}
	}
	return nil
}

func (f *childSet) startRank(p plan, rank int, files stdio) error {
	if p.Cores != nil {
		if err := bindThread(p.Cores[rank]); err != nil {
			return fmt.Errorf("cannot bind rank %d to cores %v: %w", rank, p.Cores[rank], err)
		}
	}
	cmd := p.command(rank, files)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: unix.SIGKILL}
	if err := cmd.Start(); err != nil {
		return startError(p.Program, rank, err)
	}
	pid := cmd.Process.Pid
	_ = cmd.Process.Release() // cannot fail here; reap does the waiting
	f.ranks[pid], f.groups[pid] = rank, true
	f.exitOrder.watch(pid)
	return nil
}

// reap collects the children that have ended. It returns the ranks among them,
// earliest first, and whether any child is left.
func (f *childSet) reap() (exits []exit, anyLeft bool) {
	for {
		pid, ws, err := f.exitOrder.reapFirst()
		if pid == 0 {
			return exits, !errors.Is(err, unix.ECHILD)
		}
		e, isRank := f.remove(pid, ws)
		switch {
		case !isRank:
		case e.status() != 0 && !f.failed:
			f.failed = true
			exits = append(exits, f.orderFirstFailures(e)...)
		default:
			exits = append(exits, e)
		}
	}
}

// remove forgets a child that has been reaped.
func (f *childSet) remove(pid int, ws syscall.WaitStatus) (e exit, isRank bool) {
	rank, isRank := f.ranks[pid]
	delete(f.ranks, pid)
	return newExit(rank, ws), isRank
}

// signal sends sig once to each process that it is meant for, and reports
// whether there was any that could be signalled.
func (f *childSet) signal(sig syscall.Signal) (sent bool) {
	for target := range f.targets(sig) {
		if unix.Kill(target, sig) != nil {
			continue
		}
		sent = true
		if sig != unix.SIGKILL && isEnding(sig) {
			_ = unix.Kill(target, unix.SIGCONT) // a stopped process would not act on it
		}
	}
	return sent
}

// targets returns the arguments for kill: pids, and negated groups.
func (f *childSet) targets(sig syscall.Signal) map[int]bool {
	targets := make(map[int]bool)
	if sig == unix.SIGUSR1 || sig == unix.SIGUSR2 {
		// These mean something to the program, and are fatal to its helpers.
		for pid := range f.ranks {
			targets[pid] = true
		}
		return targets
	}
	for _, pid := range f.children() {
		// A group that neither a rank nor this child made may hold unrelated processes.
		if group, err := unix.Getpgid(pid); err == nil && (group == pid || f.groups[group]) {
			targets[-group] = true
		} else {
			targets[pid] = true
		}
	}
	return targets
}

// children returns the pids of all children, ended or not.
func (f *childSet) children() []int {
	var pids []int
	for pid := range f.ranks {
		pids = append(pids, pid)
	}
	entries, _ := os.ReadDir("/proc") // without it, the ranks are all that can be found
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if _, isRank := f.ranks[pid]; err == nil && !isRank && isChild(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func isChild(pid int) bool {
	var info unix.Siginfo
	return unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil
}
