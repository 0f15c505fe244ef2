//go:build unix

package cluster

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// checkPrivate fails unless a file is this user's and closed to all others. The error begins with the path.
func checkPrivate(path string, info fs.FileInfo) error {
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != os.Geteuid() {
		return fmt.Errorf("%s belongs to user %d, and this process runs as user %d: remove it, or set TAGWIRE_SECRET", path, owner, os.Geteuid())
	}
	if mode := info.Mode().Perm(); mode&0o077 != 0 {
		return fmt.Errorf("%s is open to other users (mode %04o): remove it or close it with chmod 600, or set TAGWIRE_SECRET", path, mode)
	}
	return nil
}
