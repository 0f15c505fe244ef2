package testenv

import (
	"fmt"
	"os"
	"path/filepath"
)

// A job on several hosts makes a key file in the user's folder for configuration. A test
// binary and all that it starts use a folder beside the temporary files instead.
func init() {
	if IsChild() {
		return // the test has chosen its folder
	}
	if dir, err := os.UserConfigDir(); err == nil && os.Getenv("GOENV") == "" {
		_ = os.Setenv("GOENV", filepath.Join(dir, "go", "env")) // the go command keeps its settings
	}
	_ = os.Setenv("XDG_CONFIG_HOME", filepath.Join(os.TempDir(), fmt.Sprint("tagwire-test-config-", os.Geteuid())))
}
