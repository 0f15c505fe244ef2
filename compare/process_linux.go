package main

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

func killAsGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return unix.Kill(-cmd.Process.Pid, unix.SIGKILL) }
}

// usableCores returns the cores that this process may run on.
func usableCores() (cores []int, err error) {
	var set unix.CPUSet
	err = unix.SchedGetaffinity(0, &set)
	for core := 0; len(cores) < set.Count(); core++ {
		if set.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return cores, err
}
