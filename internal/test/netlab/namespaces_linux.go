package netlab

import (
	"errors"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

func newNamespaces(hostname string) (namespaces, error) {
	n := namespaces{}
	err := onTemporaryThread(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWNS); err != nil {
			return os.NewSyscallError("unshare", err)
		}
		// A new mount namespace may still pass its mounts back to the old one.
		if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
			return os.NewSyscallError("mount", err)
		}
		for _, kind := range kinds {
			file, err := os.Open("/proc/thread-self/ns/" + strings.Replace(kind, "mount", "mnt", 1))
			if err != nil {
				return err
			}
			n[kind] = file
		}
		return os.NewSyscallError("sethostname", unix.Sethostname([]byte(hostname)))
	})
	if err != nil {
		n.close()
		return nil, err
	}
	return n, nil
}

// do calls f inside the namespaces, or not at all.
func (n namespaces) do(f func() error) error {
	return onTemporaryThread(func() error {
		// Threads that share a root folder cannot differ in their mounts.
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			return os.NewSyscallError("unshare", err)
		}
		for _, kind := range kinds {
			if err := unix.Setns(int(n[kind].Fd()), 0); err != nil {
				return os.NewSyscallError("setns", err)
			}
		}
		return f()
	})
}

// onTemporaryThread calls f on a thread that ends afterwards. That is never the
// main one, which cannot end and whose namespaces pass for the process's.
func onTemporaryThread(f func() error) error {
	result := make(chan error)
	go func() {
		err := errors.New("the function did not return")
		defer func() { result <- err }()
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			defer runtime.UnlockOSThread()
			err = onTemporaryThread(f)
			return
		}
		err = f()
	}()
	return <-result
}

// mountOver mounts a nameless file with the given contents over path.
func mountOver(path, contents string) error {
	file, err := os.CreateTemp("", "netlab")
	if err != nil {
		return err
	}
	_, err = file.WriteString(contents)
	if err == nil {
		err = os.NewSyscallError("mount", unix.Mount(file.Name(), path, "", unix.MS_BIND, ""))
	}
	return errors.Join(err, file.Close(), os.Remove(file.Name()))
}
