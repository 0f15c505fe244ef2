//go:build unix

package launch

import "syscall"

// ownGroup returns the attributes of a child that the terminal's Ctrl-C does not reach.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
