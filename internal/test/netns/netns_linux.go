package netns

import (
	"errors"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// New makes a network, a UTS and a mount namespace. It needs root.
func New(hostname string) (Set, error) {
	s := Set{map[string]*os.File{}}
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
			s.files[kind] = file
		}
		return os.NewSyscallError("sethostname", unix.Sethostname([]byte(hostname)))
	})
	if err != nil {
		s.Close()
		return Set{}, err
	}
	return s, nil
}

// Do calls f inside the namespaces, or not at all.
func (s Set) Do(f func() error) error {
	return onTemporaryThread(func() error {
		// Threads that share a root folder cannot differ in their mounts.
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			return os.NewSyscallError("unshare", err)
		}
		for _, kind := range kinds {
			if err := unix.Setns(int(s.files[kind].Fd()), 0); err != nil {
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

// Replace gives an existing file other contents, in these namespaces only.
func (s Set) Replace(path, contents string) error {
	return s.Do(func() error { return mountOver(path, contents) })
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
