//go:build !linux

package cluster

import (
	"context"
	"os"
	"path/filepath"
)

// meet uses a file in the folder for temporary ones, which is the user's own on macOS and Windows.
func (h thisHost) meet(ctx context.Context, v visit) (Meeting, error) {
	return sharedFile(filepath.Join(os.TempDir(), h.name())).meetOn(ctx, v)
}
