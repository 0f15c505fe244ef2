//go:build !linux

package cluster

import (
	"os"
	"path/filepath"
)

// board returns a file in the folder for temporary ones, which is the user's own on macOS and Windows.
func (h thisHost) board() closingBoard {
	return &fileBoard{path: filepath.Join(os.TempDir(), h.name()), private: true}
}
