//go:build !linux

package cluster

import (
	"os"
	"path/filepath"
)

// store returns a file in the temporary folder, which is private to the user on macOS and
// Windows.
func (h thisHost) store() closingStore {
	return &fileStore{path: filepath.Join(os.TempDir(), h.name()), private: true}
}
