package launch

import "syscall"

// endWithLauncher returns the attributes of a child that must not outlive the thread that starts it.
func endWithLauncher() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
