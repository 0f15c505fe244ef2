package netlab

import (
	"fmt"
	"os"
)

// kinds are the namespaces of a host, as nsenter calls them.
var kinds = []string{"net", "uts", "mount"}

// namespaces keeps those of one host alive, by kind.
type namespaces map[string]*os.File

// path returns a name under which another process can open a namespace.
func (n namespaces) path(kind string) string {
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), n[kind].Fd())
}

func (n namespaces) close() {
	for _, file := range n {
		file.Close()
	}
}
